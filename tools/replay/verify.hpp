#pragma once

#include <string>

#include "tools/replay/outcome.hpp"
#include "tools/trace/trace.hpp"

namespace caulk::replay {

// Starts the model of PyTorch from a snapshot's recorded layout, and counts the allocations that it
// places where PyTorch did. Throws `Error` for another kind of trace or policy.
Result verify(const trace::DeviceTrace& trace, const std::string& policy);

}  // namespace caulk::replay
