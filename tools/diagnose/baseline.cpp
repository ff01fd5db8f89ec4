#include "tools/diagnose/baseline.hpp"

#include <algorithm>
#include <map>

namespace caulk::diagnose {
namespace {

std::string without_lines(const Holding& holding) {
  std::string name;
  for (const char c : holding.name) {
    if (c < '0' || c > '9' || !name.ends_with(':')) name += c;
  }
  return name;
}

std::size_t line_of(const Holding* holding) {
  return holding->site.empty() ? 0 : holding->site.front().line;
}

// Pairs the sites of two runs, also where their lines have moved.
std::vector<Change> changes_between(const std::vector<Holding>& before,
                                    const std::vector<Holding>& after) {
  using Lines = std::vector<const Holding*>;
  std::map<std::string, std::pair<Lines, Lines>> functions;
  for (const Holding& each : before) functions[without_lines(each)].first.push_back(&each);
  for (const Holding& each : after) functions[without_lines(each)].second.push_back(&each);

  std::map<std::string, Change> by_name;
  const auto change_for = [&](const Holding* holding) -> Change& {
    return by_name.try_emplace(holding->name, Change{holding->name, holding->site}).first->second;
  };
  for (auto& [function, sides] : functions) {
    auto& [old_lines, new_lines] = sides;
    std::ranges::stable_sort(old_lines, {}, line_of);
    std::ranges::stable_sort(new_lines, {}, line_of);
    // As many lines as before, in the same function, are taken to be the same ones.
    const Lines& names = old_lines.size() == new_lines.size() ? new_lines : old_lines;
    for (std::size_t i = 0; i < old_lines.size(); ++i)
      change_for(names[i]).before += old_lines[i]->bytes;
    for (const Holding* const each : new_lines) change_for(each).after += each->bytes;
  }
  std::vector<Change> changes;
  for (auto& [name, change] : by_name) {
    if (change.before != change.after) changes.push_back(std::move(change));
  }
  std::ranges::stable_sort(changes, std::greater(), [](const Change& each) {
    return std::max(each.before, each.after) - std::min(each.before, each.after);
  });
  return changes;
}

}  // namespace

Comparison compare(const Diagnosis& before, const Diagnosis& after) {
  const DeviceDiagnosis& now = after.devices[after.lead];
  const auto same = std::ranges::find(before.devices, now.name, &DeviceDiagnosis::name);
  const DeviceDiagnosis& then = same != before.devices.end() ? *same : before.devices[before.lead];
  return {then.trace, then.verdict(), then.peak_requested, now.peak_requested,
          changes_between(then.sites, now.sites)};
}

}  // namespace caulk::diagnose
