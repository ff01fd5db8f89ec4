// What lay where at one moment of a trace that has a layout.
#pragma once

#include <cstddef>
#include <vector>

#include "tools/trace/trace.hpp"

namespace caulk::trace {

struct PlacedBlock {
  // The op that made the block.
  const Op* request = nullptr;
  // After rounding.
  std::size_t size = 0;
  bool is_pending = false;

  Address address() const { return request->address; }
  Address end() const { return address() + size; }
};

// Adjoining pages count as one segment.
struct SegmentState {
  Segment segment;
  // In address order. They never overlap, or reach outside the segment.
  std::vector<PlacedBlock> blocks;
};

// Just before the op numbered `moment`, in address order. A block in no known segment gets its own.
std::vector<SegmentState> state_at(const DeviceTrace& trace, std::size_t moment);

}  // namespace caulk::trace
