// Where a pool's memory comes from. Only the slow path calls a backing, inside a DeviceScope.
#pragma once

#include <cstddef>

#include "allocator/core/arena.hpp"

namespace caulk::core {

// A call that returns a block returns a free one in `arena`, of at least `size` bytes and safe to
// use on the arena's stream; or null. If a call throws, no memory has been lost.
class Backing {
 public:
  Backing() = default;
  Backing(const Backing&) = delete;
  Backing& operator=(const Backing&) = delete;
  virtual ~Backing() = default;

  virtual SplitRules rules_for(Band band) const = 0;

  // Takes more memory from the driver, within the budget.
  virtual Block* grow(Arena& arena, std::size_t size) = 0;

  // The rest are never called during a capture.

  // Brings over idle memory from other arenas, even those of busy streams.
  virtual Block* reuse_idle(Arena& arena, std::size_t size) = 0;
  // Releases what is likeliest to make room for `size` bytes, short of everything. False if
  // nothing.
  virtual bool release_some(std::size_t size) = 0;
  // Returns all releasable memory to the driver. False if there was none.
  virtual bool release_idle() = 0;

  // Returns everything, live or not. The device is idle, and the heap is not used again.
  virtual void release_all() = 0;
};

}  // namespace caulk::core
