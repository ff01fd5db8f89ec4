// Gives a trace the addresses and segments that a policy would have given it.
#pragma once

#include "tools/replay/player.hpp"

namespace caulk::replay {

struct Rerecording {
  trace::DeviceTrace trace;
  bool is_whole = true;
};

// The run as it would have gone: a refusal that the policy serves becomes a block, and the trace
// ends at the first block that it refuses. Blocks keep their names and ops their times. A refusal
// has a shortage only if this policy gives one.
Rerecording rerecord(const trace::DeviceTrace& trace, const PolicySpec& policy,
                     const Conditions& conditions);

// If the trace has no layout, it gets its own policy's. Its requests, refusals and notes stay as
// they are.
void ensure_layout(trace::DeviceTrace& trace);

}  // namespace caulk::replay
