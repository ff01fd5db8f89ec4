#pragma once

#include "tools/trace/snapshot/folder.hpp"

namespace caulk::trace {

// Finishes what `folder` began, and adds the version and any caveats to `trace`.
// Throws `Error`, saying which part is wrong.
Snapshot read_snapshot(const Tree& tree, Value root, SnapshotFolder& folder, Trace& trace);

}  // namespace caulk::trace
