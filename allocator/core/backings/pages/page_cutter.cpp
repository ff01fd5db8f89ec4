#include "allocator/core/backings/pages/page_cutter.hpp"

#include <algorithm>

namespace caulk::core {
namespace {

// Larger pages would save little more time: on an H100 the driver starts to charge by size here.
constexpr std::size_t kLargestPage = 128 * kMiB;
// So it takes hundreds of live runs to strand much of the room that was left.
constexpr std::size_t kPagesPerRoom = 512;
// A job that has been this far before is known to fit, so it can risk much more of its margin.
constexpr std::size_t kPagesPerKnownMargin = 32;

// Pages that are cut on a full card, or merged there, stay finer than the 20 MiB of PyTorch's
// expandable segments.
constexpr std::size_t kLargestTightPage = 16 * kMiB;

// The size of pages where no room is left. At twice this some workloads need 1% more card than
// under PyTorch, and at a fixed 4 MiB a full card takes a sixth more driver time.
std::size_t tight_page(std::size_t budget) {
  constexpr std::size_t kPagesPerBudget = 2048;
  return std::clamp(budget / kPagesPerBudget, 4 * kMiB, kLargestTightPage);
}

}  // namespace

std::vector<Extent> Cut::pages_for(const Extent& gap, Address block_end) const {
  const bool has_shared_unit = gap.contains(block_end);
  const Address body_end = has_shared_unit ? gap.end - unit : gap.end;
  std::vector<Extent> pages;
  for (Address start = gap.begin; start < body_end; start = pages.back().end) {
    const std::size_t rest = body_end - start;
    const std::size_t count = round_up(rest, largest) / largest;
    pages.push_back({start, start + round_up(rest / count, unit)});
  }
  if (has_shared_unit) pages.push_back({body_end, gap.end});
  return pages;
}

// A small page holds at least two blocks of its band.
PageCutter::PageCutter(const Options& options, const Budget& budget, std::size_t granularity)
    : options_(options),
      budget_(budget),
      small_unit_(std::max(granularity, 2 * kLargestSmall)),
      large_unit_(std::max(small_unit_, options.page_size)) {}

Cut PageCutter::cut_for(Band band, std::size_t bytes, std::size_t room) const {
  if (is_uniform(band)) return {.unit = unit(band), .largest = unit(band)};
  std::size_t largest = room / kPagesPerRoom;
  if (budget_.spent() + bytes <= emptied_peak_) {
    const std::size_t margin = room - std::min(room, emptied_peak_ - budget_.spent());
    largest = std::max(largest, margin / kPagesPerKnownMargin);
  }
  const std::size_t tight = tight_page(budget_.ceiling());
  // A spike comes with no warning, and all that large pages then strand must cross the bus.
  if (options_.overflow != Amount{}) largest = tight;
  // Whoever limits the slack would rather spend time than memory.
  largest = options_.max_slack ? std::min(tight, kLargestTightPage / 2)
                               : std::clamp(largest, tight, kLargestPage);
  return {.unit = large_unit_, .largest = std::max(large_unit_, round_down(largest, large_unit_))};
}

void PageCutter::note_peak() { emptied_peak_ = std::max(emptied_peak_, budget_.spent()); }

// Merging loses a page's spares, so it is left alone until it has missed them three times.
bool PageCutter::may_join(const Page& page, std::size_t bytes) {
  constexpr std::size_t kRestless = 4;
  return page.times_mapped >= kRestless && page.size <= kLargestTightPage / 2 &&
         bytes + page.size <= kLargestTightPage;
}

bool PageCutter::is_worth_merging(std::size_t bytes) { return bytes > kLargestTightPage * 3 / 4; }

}  // namespace caulk::core
