// Sizes map to classes as floating-point numbers do: a power of two, and one of 64 steps within it.
#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>

#include "allocator/core/blocks/block.hpp"

namespace caulk::core {

inline constexpr unsigned kStepBits = 6;
inline constexpr unsigned kStepsPerLevel = 1U << kStepBits;
// Enough for a block of twice the largest request.
inline constexpr unsigned kLevels = std::bit_width(2 * kMaxRequest / kAlignment) - kStepBits + 1;

struct SizeClass {
  unsigned index = 0;
  // The low bits of the size, which the class leaves open, moved to the top of the word.
  std::uint64_t residue = 0;

  constexpr unsigned level() const { return index / kStepsPerLevel; }
  constexpr unsigned step() const { return index % kStepsPerLevel; }
};

constexpr SizeClass size_class_of(std::size_t size) {
  const std::uint64_t units = size / kAlignment;
  const auto open_bits =
      static_cast<unsigned>(63 - std::countl_zero(units | kStepsPerLevel)) - kStepBits;
  return {static_cast<unsigned>(units >> open_bits) + open_bits * kStepsPerLevel,
          units << 1 << (63 - open_bits)};
}

static_assert(size_class_of(2 * kMaxRequest).level() < kLevels);

}  // namespace caulk::core
