// Runs a set of policies over a trace, filling in what the caller left to the trace.
#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <vector>

#include "tools/replay/outcome.hpp"
#include "tools/replay/player.hpp"
#include "tools/trace/trace.hpp"

namespace caulk::replay {

struct Plan {
  // If empty: the recorded policy and Caulk; for a search, `default_comparison` too.
  std::vector<std::string> policies;
  std::optional<std::size_t> capacity;
  // If unset, every device with any request.
  std::optional<int> device;
  EmptyCache empty_cache = EmptyCache::kRecorded;
  bool verify = false;
  bool search_capacity = false;
};

std::vector<Study> study(const trace::Trace& trace, const Plan& plan);

}  // namespace caulk::replay
