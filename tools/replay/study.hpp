// Runs a set of policies over a trace, filling in what the caller left to the trace.
#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "tools/replay/outcome.hpp"
#include "tools/replay/player.hpp"
#include "tools/trace/io/input.hpp"
#include "tools/trace/trace.hpp"

namespace caulk::replay {

struct Plan {
  // If empty: the recorded policy and Caulk; for a search, `default_comparison` too.
  std::vector<std::string> policies;
  std::optional<std::size_t> capacity;
  // If unset, every device with any request.
  std::optional<int> device;
  EmptyCache empty_cache = EmptyCache::kRecorded;
  bool skips_hazards = false;
  bool verify = false;
  bool search_capacity = false;
};

// What `Plan::capacity` comes to for this trace.
std::pair<std::size_t, CapacitySource> capacity_for(const trace::DeviceTrace& trace,
                                                    std::optional<std::size_t> chosen);

// Throws `Error` unless `device`, if given, is in the trace.
std::vector<const trace::DeviceTrace*> devices_of(const trace::Trace& trace,
                                                  std::optional<int> device);

// One for each trace and device. `meter` counts the replays.
std::vector<Study> study(std::span<const trace::Trace> traces, const Plan& plan,
                         trace::Meter& meter);

}  // namespace caulk::replay
