#pragma once

#include "caulk/options.hpp"
#include "tools/replay/policy.hpp"

namespace caulk::replay {

// The allocator that ships, not a model of it.
PolicyFactory caulk_policy(const Options& options);

}  // namespace caulk::replay
