#pragma once

#include <functional>
#include <optional>

#include "tools/replay/player.hpp"

namespace caulk::replay {

// A capacity that fits where one 2 MiB smaller does not, by bisection. Fitting is not monotonic, so
// a smaller one may exist. `nullopt` if the policy fits on no card.
std::optional<LeastCapacity> find_least_capacity(const trace::DeviceTrace& trace,
                                                 const PolicySpec& policy, EmptyCache empty_cache,
                                                 bool watch_hazards);

// A capacity that fits, found in few replays: the search starts just over `floor`, which no policy
// can beat, and stops within `precision`.
std::optional<std::size_t> estimate_least_capacity(std::size_t floor, std::size_t precision,
                                                   const std::function<bool(std::size_t)>& fits);

}  // namespace caulk::replay
