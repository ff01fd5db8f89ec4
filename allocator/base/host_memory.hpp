#pragma once

#include <cstddef>
#include <string>

namespace caulk {

// How much more of the host's memory may be pinned. The driver does not refuse in time: past this,
// Linux swaps, or kills the process. The driver's pages are charged to no control group, so
// `pinned` says how many bytes of them the process has. `root` holds proc/ and sys/.
std::size_t spare_host_memory(std::size_t pinned, const std::string& root = "");

// False only if Linux says that this NUMA node has none.
bool node_has_memory(int node, const std::string& root = "");

}  // namespace caulk
