#pragma once

#include <vector>

#include "tools/trace/snapshot.hpp"
#include "tools/trace/trace.hpp"

namespace caulk::trace {

// Turns a snapshot into one trace for each device, each starting from the state it rebuilds.
std::vector<DeviceTrace> rebuild_histories(const Snapshot& snapshot);

}  // namespace caulk::trace
