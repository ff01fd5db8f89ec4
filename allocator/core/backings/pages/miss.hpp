// A request that no free block holds, and how far the backing may go to serve it.
#pragma once

#include <cstddef>

#include "allocator/core/backings/pages/idle_pages.hpp"
#include "allocator/core/pools/pool.hpp"

namespace caulk::core {

struct Miss {
  PoolArena& arena;
  std::size_t size = 0;
  // Null during a capture.
  Fencer* fencer = nullptr;
  // The least ready page that it may take: only a loose one during a capture, and a busy one only
  // when the routine remedies have failed.
  Readiness least_ready = Readiness::kFinished;

  bool may_unmap() const { return fencer != nullptr; }
  // To unmap a spare that is in the way. A wait for a foreign stream is one for the whole device.
  bool may_wait_for_own_stream() const {
    return may_wait() || arena.stream.kind == StreamKind::kKept;
  }
  bool may_wait() const { return least_ready == Readiness::kBusy; }
  // Whether no later remedy will ask again with more freedom.
  bool is_last_try() const { return least_ready != Readiness::kFinished; }
  std::size_t in_whole_units() const { return round_up(size, arena.rules.page_unit); }
};

}  // namespace caulk::core
