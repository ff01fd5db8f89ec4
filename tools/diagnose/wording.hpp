// Small helpers for the sentences of a finding.
#pragma once

#include <fmt/format.h>

#include <algorithm>
#include <cstddef>
#include <string>
#include <string_view>

#include "caulk/sizes.hpp"

namespace caulk::diagnose {

// Never below 0.
inline std::size_t minus(std::size_t bytes, std::size_t taken) {
  return bytes - std::min(bytes, taken);
}

inline double ratio(std::size_t part, std::size_t whole) {
  return static_cast<double>(part) / static_cast<double>(std::max<std::size_t>(whole, 1));
}

inline std::string percent(std::size_t part, std::size_t whole) {
  return fmt::format("{:.0f}%", 100 * ratio(part, whole));
}

// Such as "1 step" and "2 steps".
inline std::string counted(std::size_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

// Formats with each `Bytes` as a size.
struct Bytes {
  std::size_t count = 0;
};

}  // namespace caulk::diagnose

template <>
struct fmt::formatter<caulk::diagnose::Bytes> : fmt::formatter<std::string> {
  auto format(caulk::diagnose::Bytes bytes, format_context& context) const {
    return formatter<std::string>::format(caulk::format_size(bytes.count), context);
  }
};
