#pragma once

#include <cstddef>

namespace caulk::cuda {

// How much more of the host's memory may be pinned. The driver does not refuse in time: past this,
// Linux swaps, or kills the process.
std::size_t spare_host_memory();

}  // namespace caulk::cuda
