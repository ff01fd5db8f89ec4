// Writes a snapshot's `caulk` key, which holds all of a trace that PyTorch's keys cannot.
#pragma once

#include "allocator/history/pickle_writer.hpp"
#include "tools/trace/trace.hpp"

namespace caulk::trace {

// Writes the fields of a snapshot's `caulk` dict. Like the events of a converted snapshot, they
// give an op's index as its `time_us`.
void write_notes(const Trace& trace, pickle::Writer& out);

}  // namespace caulk::trace
