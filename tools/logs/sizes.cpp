#include "tools/logs/sizes.hpp"

#include <algorithm>
#include <cmath>
#include <map>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "tools/logs/limits.hpp"

namespace caulk::logs {

std::optional<std::size_t> size_in(std::string number, const std::string& unit) {
  const std::size_t power =
      std::string_view("KMGTPE").find(absl::ascii_toupper(static_cast<unsigned char>(unit.at(0))));
  std::erase(number, ',');
  double value = 0;
  if (!absl::SimpleAtod(number, &value)) return std::nullopt;
  if (power != std::string_view::npos) value = std::ldexp(value, 10 * static_cast<int>(power + 1));
  return value < std::ldexp(1.0, 61) ? std::optional(static_cast<std::size_t>(std::llround(value)))
                                     : std::nullopt;
}

std::optional<std::size_t> tensor_size(const std::string& shape, const std::string& type) {
  static const std::map<std::string, double> widths = {
      {"bool", 1},     {"int8", 1},   {"uint8", 1},     {"half", 2},
      {"bfloat16", 2}, {"int16", 2},  {"float", 4},     {"int32", 4},
      {"int64", 8},    {"double", 8}, {"complex64", 8}, {"complex128", 16}};
  const auto width = widths.find(type);
  if (width == widths.end()) return std::nullopt;
  double bytes = width->second;
  for (const absl::string_view text : absl::StrSplit(shape, ',', absl::SkipEmpty())) {
    double length = 0;
    if (!absl::SimpleAtod(text, &length)) return std::nullopt;
    bytes = std::min(bytes * length, static_cast<double>(kBogusRequest));
  }
  return static_cast<std::size_t>(bytes);
}

}  // namespace caulk::logs
