#pragma once

#include <cstddef>
#include <string>

namespace caulk {

// How much more of the host's memory may be pinned. The driver does not refuse in time: past this,
// Linux swaps, or kills the process. `root` is the folder that holds proc/ and sys/.
std::size_t spare_host_memory(const std::string& root = "");

}  // namespace caulk
