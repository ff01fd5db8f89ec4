// Reads the CSV that RMM's logging adaptor writes.
#pragma once

#include <string_view>

#include "tools/trace/io/input.hpp"
#include "tools/trace/snapshot/snapshot.hpp"

namespace caulk::trace {

// `start` is the first few kilobytes.
bool is_rmm_log(std::string_view start);

// Adds its caveats to `trace`. Throws `Error`, naming the line.
Snapshot read_rmm_log(Input& input, Trace& trace);

}  // namespace caulk::trace
