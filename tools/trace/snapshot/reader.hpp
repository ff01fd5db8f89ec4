#pragma once

#include "tools/trace/snapshot/compactor.hpp"

namespace caulk::trace {

// Finishes what `compactor` began, and adds the version and any caveats to `trace`.
// Throws `Error`, saying which part is wrong.
Snapshot read_snapshot(const Tree& tree, Value root, SnapshotCompactor& compactor, Trace& trace);

}  // namespace caulk::trace
