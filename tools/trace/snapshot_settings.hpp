#pragma once

#include <string>

#include "tools/trace/pickle.hpp"

namespace caulk::trace {

// Turns a snapshot's `allocator_settings`, which may be null, into a PYTORCH_CUDA_ALLOC_CONF
// string. Older snapshots show expandable segments only by having some.
std::string read_settings(const pickle::Value* settings, bool has_expandable_segments);

}  // namespace caulk::trace
