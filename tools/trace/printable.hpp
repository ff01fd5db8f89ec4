#pragma once

#include <cstddef>
#include <string>
#include <string_view>

namespace caulk {

// Text from a file, as valid UTF-8 that cannot steer a terminal: control characters, overrides of
// direction and stray bytes are written as `\x1b`.
std::string printable(std::string_view text);

// Printable text, cut to `most_bytes`, of which the last three are then an ellipsis. Doing it again
// changes nothing.
std::string printable_within(std::string_view text, std::size_t most_bytes);

// Text in UTF-8 must not be cut just before a continuation byte.
inline bool continues_a_character(char byte) {
  return (static_cast<unsigned char>(byte) & 0xC0) == 0x80;
}

}  // namespace caulk
