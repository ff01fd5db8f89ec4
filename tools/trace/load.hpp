#pragma once

#include <string>

#include "tools/trace/trace.hpp"

namespace caulk::trace {

// Reads a file of any known format, plain or gzip, telling them apart by content.
// Throws `Error`, naming the file.
Trace load(const std::string& path);

}  // namespace caulk::trace
