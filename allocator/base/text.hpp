// Small helpers for reading settings and writing messages.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "caulk/types.hpp"

namespace caulk {

// Drops white space at both ends.
std::string_view trim(std::string_view text);

// The trimmed pieces between separators, leaving out empty ones.
std::vector<std::string_view> split_and_trim(std::string_view text, char separator);

// One item of a list such as `key=value,key=value`. Each part is trimmed.
struct Setting {
  std::string_view text;
  std::string_view key;
  // Nothing if the item has no `=`.
  std::optional<std::string_view> value;
};

std::vector<Setting> split_settings(std::string_view text);

// A finite decimal number and nothing else, whatever the locale.
std::optional<double> parse_number(std::string_view text);

std::string to_hex(Address address);

}  // namespace caulk
