// A snapshot holds the state at the end of its history. Undoing the events gives that at the start.
#pragma once

#include <cstddef>
#include <vector>

#include "tools/trace/snapshot.hpp"

namespace caulk::trace {

struct Rewound {
  Layout layout;
  // The blocks live at the start, in address order.
  std::vector<HeldBlock> blocks;
  // For each event: the pool that it concerns, and the bytes reserved just before it.
  std::vector<PoolId> pools;
  std::vector<std::size_t> reserved_before;
  std::size_t peak_reserved = 0;
};

// `frees_at` is the kind of event that ends a block.
Rewound rewind(const DeviceSnapshot& snapshot, EventKind frees_at);

}  // namespace caulk::trace
