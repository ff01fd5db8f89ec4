// Reads Caulk's own format, which docs/trace-format.md describes.
#pragma once

#include <string_view>
#include <vector>

#include "tools/trace/trace.hpp"

namespace caulk::trace {

bool is_text_trace(std::string_view text);

// Throws `Error`, naming the line.
std::vector<DeviceTrace> read_text_trace(std::string_view text);

}  // namespace caulk::trace
