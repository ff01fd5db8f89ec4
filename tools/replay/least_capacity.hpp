#pragma once

#include <optional>

#include "tools/replay/player.hpp"

namespace caulk::replay {

// A capacity that fits where one 2 MiB smaller does not, by bisection. Fitting is not monotonic, so
// a smaller one may exist. `nullopt` if the policy fits on no card.
std::optional<LeastCapacity> find_least_capacity(const trace::DeviceTrace& trace,
                                                 const PolicySpec& policy, EmptyCache empty_cache);

}  // namespace caulk::replay
