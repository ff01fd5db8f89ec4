#include "allocator/core/backings/pages/page_cutter.hpp"

#include <algorithm>

namespace caulk::core {
namespace {

// The size of the pages of PyTorch's expandable segments, so that no block strands more than there.
constexpr std::size_t kLargestPage = 20 * kMiB;
static_assert(kLargestPage <= kLargestLarge);

// A job with changing shapes leaves some tens of holes on a card of any size, and each strands
// about a page. So a small card gets finer pages.
constexpr std::size_t kPagesPerBudget = 1024;
// The blocks that come after this one will have other edges, and tend to be of like size. Finer
// pages would take more driver time than expandable segments do.
constexpr std::size_t kPagesPerBlock = 4;
// Neither rule goes below this. Half of it would double the driver's time on a small card.
constexpr std::size_t kFinePage = 4 * kMiB;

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
PageCutter::PageCutter(std::size_t page_size, const Budget& budget, std::size_t granularity)
    : budget_(budget),
      is_uniform_(page_size != 0),
      small_unit_(std::max(granularity, 2 * kLargestSmall)),
      large_unit_(std::max(small_unit_, page_size)) {}

std::size_t PageCutter::largest_page(Band band) const {
  if (is_uniform_ || band < Band::kLarge) return unit(band);
  return whole_units(band, band == Band::kLarge ? kSmallestLarge : kLargestPage);
}

std::size_t PageCutter::whole_units(Band band, std::size_t most) const {
  return std::max(unit(band), round_down(most, unit(band)));
}

Cut PageCutter::cut_for(Band band, std::size_t size, std::size_t bytes) const {
  Cut cut{.unit = unit(band), .largest = largest_page(band)};
  // A loop that empties the cache pays for its pages in every step, and is known to fit.
  if (budget_.spent() + bytes <= emptied_peak_) return cut;
  const std::size_t fine = std::min(budget_.ceiling() / kPagesPerBudget, size / kPagesPerBlock);
  cut.largest = std::min(cut.largest, whole_units(band, std::max(fine, kFinePage)));
  return cut;
}

void PageCutter::note_peak() { emptied_peak_ = std::max(emptied_peak_, budget_.spent()); }

}  // namespace caulk::core
