#pragma once

#include <string>
#include <string_view>

namespace caulk {

// Text from a file, as valid UTF-8 that cannot steer a terminal: control characters, overrides of
// direction and stray bytes are written as `\x1b`.
std::string printable(std::string_view text);

}  // namespace caulk
