// Sizes map to classes as floating-point numbers do: a power of two, and one of 64 steps within it.
#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>
#include <limits>

#include "allocator/core/blocks/block.hpp"

namespace caulk::core {

inline constexpr unsigned kStepBits = 6;
inline constexpr unsigned kStepsPerLevel = 1U << kStepBits;
// Enough for a block of twice the largest request.
inline constexpr unsigned kLevels = std::bit_width(2 * kMaxRequest / kAlignment);

struct SizeClass {
  std::size_t index = 0;
  // The low bits of the size, which the class leaves open, moved to the top of the word.
  std::uint64_t residue = 0;

  constexpr std::size_t level() const { return index / kStepsPerLevel; }
  constexpr std::size_t step() const { return index % kStepsPerLevel; }
};

// The class is the top of the size as a double, which holds any size exactly. That takes a third of
// the instructions that counting and shifting the bits would. `size` is at least kAlignment.
constexpr SizeClass size_class_of(std::size_t size) {
  constexpr unsigned kOpenBits = std::numeric_limits<double>::digits - 1 - kStepBits;
  constexpr auto kLowest = std::bit_cast<std::uint64_t>(double{kAlignment}) >> kOpenBits;
  // Only a signed number converts in one instruction.
  const auto bits =
      std::bit_cast<std::uint64_t>(static_cast<double>(static_cast<std::int64_t>(size)));
  return {(bits >> kOpenBits) - kLowest, bits << (64 - kOpenBits)};
}

static_assert(size_class_of(2 * kMaxRequest).level() < kLevels);

}  // namespace caulk::core
