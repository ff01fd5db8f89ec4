#pragma once

#include "tools/trace/io/output.hpp"
#include "tools/trace/trace.hpp"

namespace caulk::trace {

// A snapshot that memory_viz opens, and that reads back as the same trace. Each device needs a
// layout.
void write_snapshot(const Trace& trace, Output& output);

}  // namespace caulk::trace
