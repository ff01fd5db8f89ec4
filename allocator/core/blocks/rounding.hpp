// From a request to the size of its block, and to the band of sizes that it lives among.
#pragma once

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>

#include "allocator/core/blocks/block.hpp"

namespace caulk::core {

// Blocks of unlike size tend to have unlike lives, so each band has arenas of its own. Then a
// long-lived block pins no memory that was cut for much larger ones.
enum class Band : std::uint8_t { kSmall, kMedium, kLarge, kHuge };
inline constexpr std::size_t kBands = 4;

// PyTorch's allocator changes its rules at these two sizes, so what it keeps apart stays apart.
inline constexpr std::size_t kLargestSmall = kMiB;
inline constexpr std::size_t kSmallestLarge = 10 * kMiB;
// Each band has its own cache. With one more edge at 128 MiB or above, the caches of several real
// jobs add up to more than the default slack, and their pages move in every step.
inline constexpr std::size_t kLargestLarge = 32 * kMiB;

constexpr std::size_t index_of(Band band) { return static_cast<std::size_t>(band); }

constexpr Band band_of(std::size_t size) {
  return static_cast<Band>(int{size > kLargestSmall} + int{size >= kSmallestLarge} +
                           int{size > kLargestLarge});
}

// `request` is from 1 to kMaxRequest, and `divisions` is 0 or a power of two.
constexpr std::size_t block_size_for(std::size_t request, std::size_t divisions) {
  std::size_t step = kAlignment;
  if (divisions != 0) step = std::max(step, std::bit_floor(request) >> std::countr_zero(divisions));
  return (request + step - 1) & ~(step - 1);
}

}  // namespace caulk::core
