// From a request to the size of its block, and to the band of sizes that it lives among.
#pragma once

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>

#include "allocator/core/blocks/block.hpp"

namespace caulk::core {

// Small blocks are kept apart, so that a long-lived one cannot pin a large range.
enum class Band : std::uint8_t { kSmall, kLarge };
inline constexpr std::size_t kBands = 2;
inline constexpr std::size_t kLargestSmall = kMiB;

constexpr std::size_t index_of(Band band) { return static_cast<std::size_t>(band); }

constexpr Band band_of(std::size_t size) {
  return size <= kLargestSmall ? Band::kSmall : Band::kLarge;
}

// `request` is from 1 to kMaxRequest, and `divisions` is 0 or a power of two.
constexpr std::size_t block_size_for(std::size_t request, std::size_t divisions) {
  std::size_t step = kAlignment;
  if (divisions != 0) step = std::max(step, std::bit_floor(request) >> std::countr_zero(divisions));
  return (request + step - 1) & ~(step - 1);
}

}  // namespace caulk::core
