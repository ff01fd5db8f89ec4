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

// A finite decimal number and nothing else, whatever the locale.
std::optional<double> parse_number(std::string_view text);

std::string to_hex(Address address);

}  // namespace caulk
