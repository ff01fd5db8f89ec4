#pragma once

#include <vector>

#include "tools/trace/snapshot/snapshot.hpp"
#include "tools/trace/trace.hpp"

namespace caulk::trace {

// Turns a snapshot into one trace for each device, each starting from the state it rebuilds.
// Throws `Error` if its events contradict each other.
std::vector<DeviceTrace> rebuild_histories(Snapshot&& snapshot);

}  // namespace caulk::trace
