// Where the pages of one span begin and end, for the fast path to look up when it splits a block.
#pragma once

#include <algorithm>
#include <bit>
#include <cstddef>
#include <limits>
#include <vector>

#include "caulk/types.hpp"

namespace caulk::core {

class PageMap {
 public:
  // Pages are multiples of `unit`, a power of two. With a `unit` of 0 the span is a segment, which
  // counts as one page.
  PageMap(const Extent& span, std::size_t unit)
      : start_(span.begin),
        shift_(unit == 0 ? std::numeric_limits<std::size_t>::digits - 1 : std::countr_zero(unit)) {
    if (unit == 0) pages_.push_back(span);
  }

  // The answer for a vacant address means nothing, since a page that leaves is not struck out.
  const Extent& page_at(Address address) const { return pages_[index_of(address)]; }

  void add(const Extent& page) {
    // A span may be several times the card, so the table grows only as far as it is used.
    pages_.resize(std::max(pages_.size(), index_of(page.end)));
    std::fill_n(&pages_[index_of(page.begin)], page.size() >> shift_, page);
  }

 private:
  std::size_t index_of(Address address) const { return (address - start_) >> shift_; }

  const Address start_;
  const int shift_;
  // One entry for each unit.
  std::vector<Extent> pages_;
};

}  // namespace caulk::core
