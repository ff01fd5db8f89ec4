// Decides the sizes of pages, and so bounds what a block can strand.
//
// The driver's time goes by the page, whatever its size, while each end of a run of live blocks
// strands part of one. So a band's pages are no larger than its smallest block, or than one unit.
// A larger page could be cut again for a smaller block only after a wait for the stream.
#pragma once

#include <cstddef>
#include <vector>

#include "allocator/core/accounts/budget.hpp"
#include "allocator/core/blocks/rounding.hpp"

namespace caulk::core {

// How the new pages of one request are cut.
struct Cut {
  // Every page is a multiple of this.
  std::size_t unit = 0;
  std::size_t largest = 0;

  // As few pages as will fill `gap`, of nearly equal sizes. If the block ends inside a unit, that
  // unit is a page of its own: the next block will share it, and may outlive this one.
  std::vector<Extent> pages_for(const Extent& gap, Address block_end) const;
};

class PageCutter {
 public:
  // `page_size` is the option's, and `granularity` the driver's.
  PageCutter(std::size_t page_size, const Budget& budget, std::size_t granularity);

  std::size_t unit(Band band) const { return band == Band::kSmall ? small_unit_ : large_unit_; }
  std::size_t largest_page(Band band) const;
  // Whether a page of this size may be at home in one of the band's arenas.
  bool suits(Band band, std::size_t page) const {
    return page % unit(band) == 0 && page <= largest_page(band);
  }

  // For `bytes` of new pages under a block of `size`.
  Cut cut_for(Band band, std::size_t size, std::size_t bytes) const;
  // Call this before the cache is emptied.
  void note_peak();

 private:
  std::size_t whole_units(Band band, std::size_t most) const;

  const Budget& budget_;
  const bool is_uniform_;
  const std::size_t small_unit_;
  const std::size_t large_unit_;
  // The most that has been spent at a time when the cache was emptied.
  std::size_t emptied_peak_ = 0;
};

}  // namespace caulk::core
