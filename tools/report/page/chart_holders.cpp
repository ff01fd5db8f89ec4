#include "tools/report/page/chart_holders.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <numeric>
#include <tuple>

#include "tools/report/diagnosis/descriptions.hpp"
#include "tools/report/page/page_text.hpp"

namespace caulk::report {
namespace {

// Real tensors have fewer dimensions. A longer shape is left out, since a part would mislead.
constexpr std::size_t kMostChartDimensions = 12;
// As many colours as an eye can tell apart. page.css has them.
constexpr std::size_t kMostOwnBands = 10;
// The chart is about this many pixels high, so a holder of less than that part would not show.
constexpr std::size_t kThinnestBandPart = 250;

ChartHolder chart_holder_of(const trace::NamedHolder& named) {
  ChartHolder holder{
      .name = page_label(named.name),
      .through = std::string(trace::kThroughWords[static_cast<std::size_t>(named.through)]),
      .function = page_label(named.function),
      .dtype = page_label(named.dtype),
      .module = page_label(named.module)};
  if (named.shape.size() <= kMostChartDimensions) holder.shape = named.shape;
  if (named.kept_at.line != 0) {
    holder.kept_at = page_path(fmt::format("{}:{}", named.kept_at.file, named.kept_at.line));
    holder.source = page_label(named.kept_at.text);
  }
  return holder;
}

std::size_t page_bytes_of(const ChartHolder& holder) {
  // The keys and punctuation of its JSON object, and the longest number with its comma.
  constexpr std::size_t kObjectBytes = 110;
  constexpr std::size_t kNumberBytes = 21;
  std::size_t bytes = kObjectBytes + kNumberBytes * holder.shape.size();
  for (const std::string* text : {&holder.name, &holder.through, &holder.function, &holder.dtype,
                                  &holder.module, &holder.kept_at, &holder.source})
    bytes += size_in_page(*text);
  return bytes;
}

// Every name and place of a run, in no order.
class HolderCensus {
 public:
  explicit HolderCensus(const diagnose::Run& run) : run_(run) {
    for (const trace::NamedHolder& named : run.trace.holders)
      holders_.push_back(chart_holder_of(named));
    of_block_.reserve(run.blocks.size());
    for (trace::BlockNumber block = 0; block < run.blocks.size(); ++block) {
      const auto named = run.trace.holder_of.find(block);
      of_block_.push_back(named != run.trace.holder_of.end() ? named->second : place_of(block));
    }
  }

  const std::vector<ChartHolder>& holders() const { return holders_; }
  std::size_t holder_of(trace::BlockNumber block) const { return of_block_[block]; }

 private:
  // Describing is slow, so it is done once for all the blocks that must come out the same.
  std::size_t place_of(trace::BlockNumber number) {
    const auto& block = run_.blocks[number];
    const auto [origin, is_new_origin] = by_origin_.try_emplace(
        {block.stack, static_cast<int>(run_.role_of(block)), block.born < run_.begin});
    if (!is_new_origin) return origin->second;
    const auto [place, is_new_place] = by_description_.try_emplace(
        report::describe(diagnose::place_of(run_, block)), holders_.size());
    if (is_new_place) holders_.push_back({.name = page_label(place->first)});
    return origin->second = place->second;
  }

  const diagnose::Run& run_;
  std::vector<ChartHolder> holders_;
  std::vector<std::size_t> of_block_;
  // Keyed by stack, role, and whether the block is older than the history.
  std::map<std::tuple<trace::StackId, int, bool>, std::size_t> by_origin_;
  std::map<std::string, std::size_t> by_description_;
};

// The most that each ever held, plus what it held at the focus: that moment is the reader's
// question.
std::vector<std::size_t> weigh_holders(const diagnose::Run& run, const HolderCensus& census) {
  std::vector<std::size_t> held(census.holders().size());
  std::vector<std::size_t> weights(held.size());
  for (const trace::Op& op : run.trace.ops) {
    if (op.kind != Action::kAllocate && op.kind != Action::kFree) continue;
    const std::size_t holder = census.holder_of(op.block);
    const std::size_t size = run.blocks[op.block].size;
    held[holder] = op.kind == Action::kAllocate ? held[holder] + size : held[holder] - size;
    weights[holder] = std::max(weights[holder], held[holder]);
  }
  for (trace::BlockNumber block = 0; block < run.blocks.size(); ++block) {
    if (run.blocks[block].is_live_at(run.focus))
      weights[census.holder_of(block)] += run.blocks[block].size;
  }
  return weights;
}

}  // namespace

RankedHolders rank_holders(const diagnose::Run& run, std::size_t most_page_bytes) {
  const HolderCensus census(run);
  const std::vector<std::size_t> weights = weigh_holders(run, census);
  std::vector<std::size_t> order(weights.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::greater(), [&](std::size_t i) { return weights[i]; });

  const std::size_t thinnest_band = std::ranges::max(run.live) / kThinnestBandPart;
  RankedHolders ranked;
  ranked.holders.push_back({.name = "everything else"});
  ranked.page_bytes = page_bytes_of(ranked.holders.front());
  std::vector<std::size_t> ranks(order.size(), kOtherHolders);
  for (const std::size_t i : order) {
    const ChartHolder& holder = census.holders()[i];
    const std::size_t page_bytes = ranked.page_bytes + page_bytes_of(holder);
    if (weights[i] == 0 || page_bytes > most_page_bytes) break;
    ranks[i] = ranked.holders.size();
    ranked.holders.push_back(holder);
    ranked.page_bytes = page_bytes;
    if (ranks[i] <= kMostOwnBands && weights[i] >= thinnest_band)
      ranked.holders.back().band = ranks[i];
  }
  ranked.of_block.reserve(run.blocks.size());
  for (trace::BlockNumber block = 0; block < run.blocks.size(); ++block)
    ranked.of_block.push_back(ranks[census.holder_of(block)]);
  return ranked;
}

}  // namespace caulk::report
