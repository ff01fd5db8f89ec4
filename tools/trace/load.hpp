#pragma once

#include <memory>
#include <string>

#include "tools/trace/io/input.hpp"
#include "tools/trace/trace.hpp"

namespace caulk::trace {

// Reads a file of any known format, telling them apart by content. Throws `Error`, naming the file.
// The result is redacted, so nothing that shows or converts it can pass on a secret.
Trace load(const std::string& path, Meter& meter);

// Reads and redacts a recording from an input that is already open. Its errors name no file.
Trace read_trace(std::unique_ptr<Input> input);

}  // namespace caulk::trace
