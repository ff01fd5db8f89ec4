// What the allocator does when an arena has no block for a request, cheapest remedy first.
#pragma once

#include <cstddef>

#include "allocator/core/parts.hpp"
#include "allocator/core/pool.hpp"
#include "allocator/core/segment_backing.hpp"

namespace caulk::core {

// Calls need a DeviceScope. A block returned is free, large enough, and safe on the arena's stream.
class Supply {
 public:
  explicit Supply(Parts& parts) : parts_(parts), segments_(parts) {}

  Backing& backing_for(PoolKind kind);

  // Takes back finished frees, then grows.
  Block* refill(Arena& arena, std::size_t size);
  // For when `refill` has failed. The block may lie in another arena of the same pool.
  Block* recover(Arena& arena, std::size_t size);

  void release_idle();
  void release_all();

 private:
  Block* reuse_idle(Arena& arena, std::size_t size);
  Block* borrow(const Arena& arena, std::size_t size);

  Parts& parts_;
  SegmentBacking segments_;
};

}  // namespace caulk::core
