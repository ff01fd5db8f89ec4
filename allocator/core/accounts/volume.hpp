// The three measures of a set of blocks, which always change together.
#pragma once

#include <algorithm>
#include <cstddef>

#include "allocator/core/blocks/block.hpp"

namespace caulk::core {

struct Volume {
  std::size_t blocks = 0;
  std::size_t bytes = 0;
  std::size_t requested = 0;

  static Volume of(const Block& block) { return {1, block.size, block.requested}; }

  Volume operator+(const Volume& other) const {
    return {blocks + other.blocks, bytes + other.bytes, requested + other.requested};
  }
  Volume operator-(const Volume& other) const {
    return {blocks - other.blocks, bytes - other.bytes, requested - other.requested};
  }
  void operator+=(const Volume& other) { *this = *this + other; }
  void operator-=(const Volume& other) { *this = *this - other; }
  friend bool operator==(const Volume&, const Volume&) = default;

  // In any one measure.
  bool exceeds(const Volume& other) const {
    return blocks > other.blocks || bytes > other.bytes || requested > other.requested;
  }
  // The greater of each measure.
  Volume at_least(const Volume& other) const {
    return {std::max(blocks, other.blocks), std::max(bytes, other.bytes),
            std::max(requested, other.requested)};
  }
  // The lesser of each measure.
  Volume at_most(const Volume& other) const {
    return {std::min(blocks, other.blocks), std::min(bytes, other.bytes),
            std::min(requested, other.requested)};
  }
};

}  // namespace caulk::core
