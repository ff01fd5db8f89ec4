// Decides the sizes of new pages.
//
// The driver's time goes by the page, whatever its size, while each end of a run of live blocks
// strands part of one. So pages are large while the card has room to waste, and finer as it fills.
#pragma once

#include <cstddef>
#include <vector>

#include "allocator/core/accounts/budget.hpp"
#include "allocator/core/backings/pages/page_table.hpp"
#include "allocator/core/blocks/rounding.hpp"

namespace caulk::core {

// How the new pages of one request are cut.
struct Cut {
  // Pages are multiples of the first, and no larger than the second.
  std::size_t unit = 0;
  std::size_t largest = 0;

  // As few pages as will fill `gap`, of nearly equal sizes. If the block ends inside a unit, that
  // unit is a page of its own: the next block will share it, and may outlive this one.
  std::vector<Extent> pages_for(const Extent& gap, Address block_end) const;
};

class PageCutter {
 public:
  PageCutter(const Options& options, const Budget& budget, std::size_t granularity);

  std::size_t unit(Band band) const { return band == Band::kLarge ? large_unit_ : small_unit_; }
  // Small blocks, and all blocks under `page_size`, have pages of exactly one unit.
  bool is_uniform(Band band) const { return band == Band::kSmall || options_.page_size != 0; }
  // Whether an arena may be given an existing page.
  bool suits(Band band, std::size_t page) const { return !is_uniform(band) || page == unit(band); }

  // For `bytes` of new pages, out of `room`.
  Cut cut_for(Band band, std::size_t bytes, std::size_t room) const;
  // Call this before the cache is emptied.
  void note_peak();

  // Whether a page should join a group of `bytes` that is to become one page, and whether the group
  // is then complete.
  static bool may_join(const Page& page, std::size_t bytes);
  static bool is_worth_merging(std::size_t bytes);

 private:
  const Options& options_;
  const Budget& budget_;
  const std::size_t small_unit_;
  const std::size_t large_unit_;
  // The most that has been spent at a time when the cache was emptied.
  std::size_t emptied_peak_ = 0;
};

}  // namespace caulk::core
