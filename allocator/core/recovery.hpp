// What the allocator does when an arena has no block for a request.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "allocator/core/accounts/budget.hpp"
#include "allocator/core/pools/pool_table.hpp"
#include "allocator/core/streams/deferred_frees.hpp"
#include "allocator/core/streams/fences.hpp"

namespace caulk::core {

// How far a request may go. The program has a turn, with the lock dropped, before each new stage.
enum class Stage : std::uint8_t {
  // Remedies that do not depend on a busy stream.
  kRoutine,
  kLastResorts,
  kOverflow,
};

// One try at a request, under one hold of the lock.
struct Attempt {
  PoolArena& arena;
  std::size_t size = 0;
  // Null during a capture, which allows only the routine remedies.
  Fencer* fencer = nullptr;
  // Null if the request may not overflow.
  Backing* host = nullptr;
};

// Calls need a DeviceScope.
class Recovery {
 public:
  // The backings give up their idle memory in the order given.
  Recovery(const Budget& budget, DeferredFrees& deferred, PoolTable& pools,
           const std::vector<Backing*>& backings)
      : budget_(budget), deferred_(deferred), pools_(pools), backings_(backings) {}

  // Tries the remedies in order, up to the last of `stage`. A block returned is free, large enough
  // and safe on the arena's stream, but may lie in another arena of the same pool.
  Block* try_remedies(const Attempt& attempt, Stage stage);

  // Returns idle memory to the driver, waiting for the work that used it.
  void release_idle(Sweep sweep, Fencer& fencer);

 private:
  Block* collect_finished_frees(const Attempt& attempt);
  Block* share_pinned_memory(const Attempt& attempt);
  Block* grow(const Attempt& attempt);
  Block* share_during_capture(const Attempt& attempt);
  Block* take_from_busy_streams(const Attempt& attempt);
  Block* wait_for_pending_frees(const Attempt& attempt);
  Block* release_to_make_room(const Attempt& attempt);
  Block* open_sticky_pools(const Attempt& attempt);
  Block* borrow_a_gap(const Attempt& attempt);
  Block* overflow(const Attempt& attempt);

  struct Remedy {
    Stage stage;
    Block* (Recovery::*apply)(const Attempt& attempt);
  };

  // This order is the policy, and docs/how-it-works.md gives its reasons.
  static constexpr std::array<Remedy, 10> kRemedies = {{
      {Stage::kRoutine, &Recovery::collect_finished_frees},
      {Stage::kRoutine, &Recovery::share_pinned_memory},
      {Stage::kRoutine, &Recovery::grow},
      {Stage::kRoutine, &Recovery::share_during_capture},
      {Stage::kLastResorts, &Recovery::take_from_busy_streams},
      {Stage::kLastResorts, &Recovery::wait_for_pending_frees},
      {Stage::kLastResorts, &Recovery::release_to_make_room},
      {Stage::kLastResorts, &Recovery::open_sticky_pools},
      {Stage::kLastResorts, &Recovery::borrow_a_gap},
      {Stage::kOverflow, &Recovery::overflow},
  }};

  bool can_help(const Remedy& remedy, const Attempt& attempt) const;
  Block* try_again(const Attempt& attempt);

  const Budget& budget_;
  DeferredFrees& deferred_;
  PoolTable& pools_;
  const std::vector<Backing*>& backings_;
};

}  // namespace caulk::core
