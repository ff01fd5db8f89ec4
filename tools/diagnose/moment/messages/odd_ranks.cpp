// One rank's trouble often brings the others down, and then its message is unlike theirs.
#include <algorithm>
#include <map>
#include <set>
#include <vector>

#include "tools/diagnose/moment/messages/judge.hpp"

namespace caulk::diagnose {
namespace {

// Ranks that said the same share an explanation, which is then here once for each.
std::vector<Explanation*> one_for_each_rank(std::span<Explanation> failures) {
  std::vector<Explanation*> ranks;
  std::set<logs::Source> seen;
  for (Explanation& each : failures) {
    for (const logs::Source& source : each.sources) {
      if (seen.insert(source).second) ranks.push_back(&each);
    }
  }
  return ranks;
}

void mark_odd_figures(std::vector<Explanation*> ranks, Field field) {
  const auto value_of = [field](const Explanation* each) { return each->message.or_zero(field); };
  std::ranges::sort(ranks, {}, value_of);
  const std::size_t usual = value_of(ranks[(ranks.size() - 1) / 2]);
  for (Explanation* const each : ranks) {
    if (usual > 0 && ratio(value_of(each), usual) >= thresholds::kOddRatio)
      each->oddity = {field, usual};
  }
}

void mark_minority_verdicts(const std::vector<Explanation*>& ranks) {
  std::map<Cause, std::size_t> votes;
  for (const Explanation* const each : ranks) ++votes[each->verdict];
  for (Explanation* const each : ranks) {
    if (2 * votes[each->verdict] < ranks.size()) each->oddity = Oddity{};
  }
}

}  // namespace

void mark_odd_ranks(std::span<Explanation> failures) {
  const std::vector<Explanation*> ranks = one_for_each_rank(failures);
  if (ranks.size() < thresholds::kFewestRanksToCompare) return;
  // A later mark tells more than an earlier one, and replaces it.
  mark_minority_verdicts(ranks);
  mark_odd_figures(ranks, Field::kRequested);
  mark_odd_figures(ranks, Field::kAllocated);
}

}  // namespace caulk::diagnose
