#pragma once

#include <string>
#include <string_view>

namespace caulk::trace {

// A line of Python without its comment, and with a placeholder for each literal that is not public.
// It must begin outside any string, but may be cut short anywhere. Doing it again changes nothing.
std::string public_code(std::string_view line);

}  // namespace caulk::trace
