// The recorder's copy of one moment, which it can write as a snapshot at any later time.
#pragma once

#include <chrono>
#include <map>
#include <vector>

#include "allocator/history/pickle_writer.hpp"
#include "allocator/recorder/gpu_log.hpp"
#include "allocator/recorder/stack_table.hpp"

namespace caulk::recorder {

struct GpuRecording {
  // These two are of one instant, so that undoing the events gives a true past.
  std::vector<Region> regions;
  GpuLog log;
  std::map<PoolId, PoolName> pool_names{};
};

struct Recording {
  std::map<int, GpuRecording> gpus;
  Stacks stacks;
  // Added to the events' times, it gives the wall's.
  std::chrono::nanoseconds to_wall_time{};
};

// A pickle of the small part: a snapshot's `segments`, under `histories` the notes on each GPU, and
// under `texts` each of the program's own that the events have.
void pickle_state(const Recording& recording, pickle::Writer::Output output);

// `device_traces` and `external_annotations`, to go in place of the last byte of a snapshot's
// pickle. Millions of events would take Python seconds, and gigabytes. `shown` has what may be
// written of each of the `texts`, which is often nothing.
void pickle_events(const Recording& recording, int visible_gpus, const char* const* shown,
                   pickle::Writer::Output output);

}  // namespace caulk::recorder
