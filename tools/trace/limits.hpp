// What the readers refuse to go past. docs/limits.md states them.
#pragma once

#include <cstddef>

#include "caulk/types.hpp"

namespace caulk::trace {

inline constexpr std::size_t kLargestInput = 64 * kGiB;
// Both ratios are to the bytes stored, and count only beyond the allowance.
inline constexpr std::size_t kFreeAllowance = 128 * kMiB;
inline constexpr std::size_t kMostExpansion = 200;
inline constexpr std::size_t kMostMemoryPerByte = 64;

inline constexpr std::size_t kDeepestNesting = 100;
// Of a string or a line.
inline constexpr std::size_t kLongestText = 16 * kMiB;
// Of a name, a path or a line of source in the notes. A longer one is cut, not refused.
inline constexpr std::size_t kLongestNote = 500;
inline constexpr std::size_t kDeepestStack = 100'000;
// Records that are only references to earlier ones.
inline constexpr std::size_t kMostRepeats = 2'000'000;
// On one device. No card is this large, and a replay takes time and memory for each page.
inline constexpr std::size_t kMostLiveBytes = 2 * kTiB;
// Of a size or an address.
inline constexpr std::size_t kLargestNumber = std::size_t{1} << 62;
inline constexpr int kMostDevices = 4096;
inline constexpr std::size_t kMostPools = 100'000;

}  // namespace caulk::trace
