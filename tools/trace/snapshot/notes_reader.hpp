// Reads a snapshot's `caulk` key: what the flight recorder and `caulk convert` add to PyTorch's
// own.
#pragma once

#include "tools/trace/snapshot/allowance.hpp"
#include "tools/trace/snapshot/snapshot.hpp"

namespace caulk::trace {

// Throws `Error`.
void read_notes(const Record& notes, const Tree& tree, Allowance& allowance, Snapshot& snapshot,
                Trace& trace);

}  // namespace caulk::trace
