// Runs independent jobs on the CPUs that the process may use.
#pragma once

#include <cstddef>
#include <functional>

#include "caulk/types.hpp"
#include "tools/trace/io/input.hpp"

namespace caulk::replay {

// The process's affinity, or its container's quota if that is less.
std::size_t usable_cpus();

// Calls `job` with each index below `count`, counting them on `meter`. A job may call this in turn,
// and gets only the CPUs that are idle. It passes on the `Error` of the lowest index that has one.
// Any other exception is left uncaught, as std::bad_alloc must be.
void run_in_parallel(std::size_t count, trace::Meter& meter,
                     const std::function<void(std::size_t)>& job,
                     std::size_t most_at_once = kUnlimited);

}  // namespace caulk::replay
