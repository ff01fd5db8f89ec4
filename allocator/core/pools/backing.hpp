// Where a pool's memory comes from. Only the slow path calls a backing, inside a DeviceScope.
#pragma once

#include <cstddef>
#include <cstdint>

#include "allocator/core/blocks/arena.hpp"

namespace caulk::core {

class Fencer;
struct PoolArena;

// Whose idle memory goes back to the driver.
enum class Sweep : std::uint8_t { kAll, kReleasedPools };

// A call that returns a block returns a free one in `arena`, of at least `size` bytes and safe to
// use on the arena's stream; or null. If the driver fails a call, no memory has been lost.
// One that returns a bool says whether it changed anything.
// The defaults suit a backing that has nothing of that kind to offer.
class Backing {
 public:
  Backing() = default;
  Backing(const Backing&) = delete;
  Backing& operator=(const Backing&) = delete;
  virtual ~Backing() = default;

  virtual SplitRules rules_for(Band band) const = 0;

  // Takes more memory, within the budget. It takes none from a busy stream, and waits only where it
  // must release memory first: for a soft limit, or because the driver has run out of mappings.
  // `fencer` is null during a capture.
  virtual Block* grow(PoolArena& arena, std::size_t size, Fencer* fencer) = 0;

  // Brings over idle memory from other arenas, even those of busy streams.
  virtual Block* reuse_idle(PoolArena& /*arena*/, std::size_t /*size*/, Fencer& /*fencer*/) {
    return nullptr;
  }
  // Waits until the idle memory of draining pools can be reused.
  virtual bool drain_pools(Fencer& /*fencer*/) { return false; }
  // Releases what is likeliest to make room for `size` bytes, short of everything.
  virtual bool release_some(std::size_t /*size*/, Fencer& /*fencer*/) { return false; }
  // Returns releasable memory to the driver, after a wait for the whole device.
  virtual bool release_idle(Sweep /*sweep*/, Fencer& /*fencer*/) { return false; }

  // Whether `reuse_idle` can draw on all that `release_idle` would release. If so, releasing is no
  // help to this backing's own requests.
  virtual bool reuses_all_idle() const { return false; }

  // The pool of one of its arenas has changed state. This makes no driver call, and needs no
  // DeviceScope.
  virtual void note_new_state(const PoolArena& /*arena*/) {}

  virtual void enable_peer_access(int /*peer*/) {}

  // Returns everything, live or not. The device is idle, and the heap is not used again.
  virtual void release_all() = 0;

  // Checks its own structures, and returns the bytes that it holds under no block.
  virtual std::size_t verify() const { return 0; }
};

}  // namespace caulk::core
