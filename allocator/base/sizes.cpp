#include "caulk/sizes.hpp"

#include <array>
#include <charconv>
#include <cmath>
#include <optional>

#include "absl/strings/ascii.h"
#include "absl/strings/str_format.h"
#include "allocator/base/text.hpp"
#include "caulk/error.hpp"

namespace caulk {
namespace {

constexpr std::array<const char*, 7> kUnitNames = {"B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};

std::optional<std::size_t> unit_of(std::string_view suffix) {
  const std::string name = absl::AsciiStrToLower(std::string(suffix));
  if (name.empty() || name == "b" || name == "bytes") return 1;
  const std::size_t power = std::string_view("kmgtpe").find(name.front());
  const std::string rest = name.substr(1);
  if (power == std::string_view::npos || !(rest.empty() || rest == "b" || rest == "ib")) {
    return std::nullopt;
  }
  return kKiB << (10 * power);
}

[[noreturn]] void reject(std::string_view text, const char* reason) {
  throw Error(ErrorCode::kInvalidArgument, "'" + std::string(text) + "' " + reason);
}

}  // namespace

std::size_t parse_size(std::string_view text) {
  text = trim(text);
  const std::string_view digits = text.substr(0, text.find_first_not_of("0123456789."));
  const std::optional<std::size_t> unit = unit_of(trim(text.substr(digits.size())));
  const std::optional<double> number = parse_number(digits);
  if (!unit || !number) reject(text, "is not a size; write it like 4096, 128MiB or 1.5GiB");

  // Whole numbers avoid the double, which is exact only to 53 bits.
  if (digits.find('.') == std::string_view::npos) {
    std::size_t count = 0;
    const auto parsed = std::from_chars(digits.data(), digits.data() + digits.size(), count);
    if (parsed.ec != std::errc() || count > kUnlimited / *unit) reject(text, "overflows 64 bits");
    return count * *unit;
  }
  if (*unit == 1) reject(text, "is not a whole number of bytes; add a unit such as GiB");
  const double bytes = *number * static_cast<double>(*unit);
  if (bytes >= std::ldexp(1.0, 64)) reject(text, "overflows 64 bits");
  return static_cast<std::size_t>(bytes);
}

std::string format_size(std::size_t bytes) {
  auto value = static_cast<double>(bytes);
  std::size_t unit = 0;
  for (; value >= 1024; ++unit) value /= 1024;
  const int decimals = unit == 0 ? 0 : (value < 100 ? 2 : 1);
  return absl::StrFormat("%.*f %s", decimals, value, kUnitNames.at(unit));
}

}  // namespace caulk
