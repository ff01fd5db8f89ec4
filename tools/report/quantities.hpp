// Shares, counts and sizes, as a sentence gives them.
#pragma once

#include <fmt/format.h>

#include <cstddef>
#include <string>
#include <string_view>

#include "caulk/sizes.hpp"
#include "tools/diagnose/moment/arithmetic.hpp"

namespace caulk::report {

inline std::string percent(std::size_t part, std::size_t whole) {
  return fmt::format("{:.0f}%", 100 * diagnose::ratio(part, whole));
}

// Such as "1 step" and "2 steps".
inline std::string counted(std::size_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

// Formats as a size.
struct Bytes {
  std::size_t count = 0;
};

}  // namespace caulk::report

template <>
struct fmt::formatter<caulk::report::Bytes> : fmt::formatter<std::string> {
  auto format(caulk::report::Bytes bytes, format_context& context) const {
    return formatter<std::string>::format(caulk::format_size(bytes.count), context);
  }
};
