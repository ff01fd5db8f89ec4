// Sums on sizes that cannot wrap around or divide by zero.
#pragma once

#include <algorithm>
#include <cstddef>

namespace caulk::diagnose {

// Never below 0.
inline std::size_t minus(std::size_t bytes, std::size_t taken) {
  return bytes - std::min(bytes, taken);
}

inline double ratio(std::size_t part, std::size_t whole) {
  return static_cast<double>(part) / static_cast<double>(std::max<std::size_t>(whole, 1));
}

// Rounds down. The share is from 0 to 1.
inline std::size_t share_of(std::size_t whole, double share) {
  return static_cast<std::size_t>(share * static_cast<double>(whole));
}

}  // namespace caulk::diagnose
