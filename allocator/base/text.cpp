#include "allocator/base/text.hpp"

#include <algorithm>
#include <charconv>
#include <cmath>

#include "absl/strings/str_cat.h"

namespace caulk {

std::string_view trim(std::string_view text) {
  constexpr std::string_view kSpace = " \t\r\n";
  const std::size_t first = text.find_first_not_of(kSpace);
  if (first == std::string_view::npos) return {};
  return text.substr(first, text.find_last_not_of(kSpace) - first + 1);
}

std::vector<std::string_view> split_and_trim(std::string_view text, char separator) {
  std::vector<std::string_view> pieces;
  for (std::size_t start = 0; start < text.size();) {
    const std::size_t end = std::min(text.find(separator, start), text.size());
    const std::string_view piece = trim(text.substr(start, end - start));
    if (!piece.empty()) pieces.push_back(piece);
    start = end + 1;
  }
  return pieces;
}

std::vector<Setting> split_settings(std::string_view text) {
  std::vector<Setting> settings;
  for (const std::string_view item : split_and_trim(text, ',')) {
    const std::size_t equals = item.find('=');
    settings.push_back({item, trim(item.substr(0, equals)), std::nullopt});
    if (equals != std::string_view::npos) settings.back().value = trim(item.substr(equals + 1));
  }
  return settings;
}

std::optional<double> parse_number(std::string_view text) {
  double value = 0;
  const char* const end = text.data() + text.size();
  const auto [stop, error] = std::from_chars(text.data(), end, value);
  if (error != std::errc() || stop != end || !std::isfinite(value)) return std::nullopt;
  return value;
}

std::string to_hex(Address address) { return absl::StrCat("0x", absl::Hex(raw(address))); }

}  // namespace caulk
