// NCCL registers the buffers of a captured collective, unless it is told not to. On pages that can
// hang the capture, or keep a page from ever going back to the driver.
#pragma once

namespace caulk {

// Whether the user has set NCCL_GRAPH_REGISTER, in the environment or in one of NCCL's files.
bool is_nccl_graph_register_set();
// Sets it to 0, unless they have. Other threads may read the environment meanwhile, but only one
// may call this at a time.
void keep_nccl_from_registering_pages();

}  // namespace caulk
