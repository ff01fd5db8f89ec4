#pragma once

#include <optional>
#include <string>

#include "tools/trace/data/record.hpp"

namespace caulk::trace {

// Turns a snapshot's `allocator_settings` into a PYTORCH_CUDA_ALLOC_CONF string, with those that
// affect placement. Older snapshots show expandable segments only by having some.
std::string read_settings(const std::optional<Record>& settings, bool has_expandable_segments);

}  // namespace caulk::trace
