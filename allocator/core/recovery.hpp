// What the allocator does when an arena has no block for a request.
#pragma once

#include <array>
#include <cstddef>
#include <span>
#include <vector>

#include "allocator/core/accounts/budget.hpp"
#include "allocator/core/pools/pool_table.hpp"
#include "allocator/core/streams/deferred_frees.hpp"
#include "allocator/core/streams/fences.hpp"

namespace caulk::core {

// Calls need a DeviceScope. A block returned is free, large enough, and safe on the arena's stream.
class Recovery {
 public:
  // The backings give up their idle memory in the order given.
  Recovery(const Budget& budget, Fences& fences, DeferredFrees& deferred, PoolTable& pools,
           const std::vector<Backing*>& backings)
      : budget_(budget), fences_(fences), deferred_(deferred), pools_(pools), backings_(backings) {}

  // Tries the routine remedies, which do not depend on a busy stream.
  Block* refill(PoolArena& arena, std::size_t size);
  // Tries those again, and then the rest. The block may lie in another arena of the same pool.
  Block* recover(PoolArena& arena, std::size_t size);
  // For a request that those have failed, outside any capture. The block lies in an arena of
  // `host`.
  Block* overflow(const PoolArena& asked, std::size_t size, Backing& host);

  // Returns idle memory to the driver, waiting for the work that used it.
  void release_idle(Sweep sweep);

 private:
  using Remedy = Block* (Recovery::*)(PoolArena& arena, std::size_t size);

  Block* collect_finished_frees(PoolArena& arena, std::size_t size);
  Block* grow(PoolArena& arena, std::size_t size);
  Block* take_from_busy_streams(PoolArena& arena, std::size_t size);
  Block* wait_for_pending_frees(PoolArena& arena, std::size_t size);
  Block* release_to_make_room(PoolArena& arena, std::size_t size);
  Block* open_sticky_pools(PoolArena& arena, std::size_t size);
  Block* borrow_a_gap(PoolArena& arena, std::size_t size);

  // The order of both lists is the policy, and docs/how-it-works.md gives its reasons.
  static constexpr std::array<Remedy, 2> kRoutine = {
      &Recovery::collect_finished_frees,
      &Recovery::grow,
  };
  static constexpr std::array<Remedy, 5> kLastResorts = {
      &Recovery::take_from_busy_streams, &Recovery::wait_for_pending_frees,
      &Recovery::release_to_make_room,   &Recovery::open_sticky_pools,
      &Recovery::borrow_a_gap,
  };

  Block* try_in_order(std::span<const Remedy> remedies, PoolArena& arena, std::size_t size);
  Block* try_again(PoolArena& arena, std::size_t size);

  const Budget& budget_;
  Fences& fences_;
  DeferredFrees& deferred_;
  PoolTable& pools_;
  const std::vector<Backing*>& backings_;
};

}  // namespace caulk::core
