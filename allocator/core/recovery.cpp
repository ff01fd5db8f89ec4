#include "allocator/core/recovery.hpp"

#include "absl/cleanup/cleanup.h"

namespace caulk::core {

Block* Recovery::refill(PoolArena& arena, std::size_t size) {
  return try_in_order(kRoutine, arena, size);
}

Block* Recovery::recover(PoolArena& arena, std::size_t size) {
  if (Block* const block = refill(arena, size)) return block;
  // Nothing can make room for more than the whole budget, and a capture forbids every wait.
  if (size > budget_.ceiling() || fences_.is_capturing(arena.stream)) return nullptr;
  const Fences::LastResort last_resort(fences_);
  return try_in_order(kLastResorts, arena, size);
}

// The whole cache goes first, so that only the shortfall is left for the host.
Block* Recovery::overflow(const PoolArena& asked, std::size_t size, Backing& host) {
  PoolArena& arena = asked.pool.overflow_arena(asked.stream, asked.band, host);
  if (Block* const block = arena.find(size)) return block;
  release_idle(Sweep::kAll);
  return host.grow(arena, size);
}

Block* Recovery::try_in_order(std::span<const Remedy> remedies, PoolArena& arena,
                              std::size_t size) {
  for (const Remedy remedy : remedies) {
    if (Block* const block = (this->*remedy)(arena, size)) return block;
  }
  return nullptr;
}

// For a remedy that has made room somewhere: the cheaper ones may now succeed.
Block* Recovery::try_again(PoolArena& arena, std::size_t size) {
  Block* const block = refill(arena, size);
  return block != nullptr ? block : take_from_busy_streams(arena, size);
}

Block* Recovery::collect_finished_frees(PoolArena& arena, std::size_t size) {
  deferred_.collect();
  return arena.find(size);
}

Block* Recovery::grow(PoolArena& arena, std::size_t size) {
  return arena.backing.grow(arena, size);
}

// This comes after growth because a busy stream may hold a collective that is waiting for us.
Block* Recovery::take_from_busy_streams(PoolArena& arena, std::size_t size) {
  if (Block* const block = arena.find(size)) return block;
  return arena.backing.reuse_idle(arena, size);
}

Block* Recovery::wait_for_pending_frees(PoolArena& arena, std::size_t size) {
  return deferred_.wait_and_collect() ? try_again(arena, size) : nullptr;
}

// Each backing gives up more and more, and the request is tried again after every step that
// changed something.
Block* Recovery::release_to_make_room(PoolArena& arena, std::size_t size) {
  Block* block = nullptr;
  const auto is_served_after = [&](bool has_changed) {
    return has_changed && (block = try_again(arena, size)) != nullptr;
  };
  for (Backing* const backing : backings_) {
    if (is_served_after(backing->drain_pools())) break;
    if (backing == &arena.backing && backing->reuses_all_idle()) continue;
    if (is_served_after(backing->release_some(size))) break;
    if (is_served_after(backing->release_idle(Sweep::kAll))) break;
  }
  return block;
}

// A graph that was captured behind the allocator's back may use a sticky pool's idle memory, so it
// is taken only in place of an error.
Block* Recovery::open_sticky_pools(PoolArena& arena, std::size_t size) {
  std::vector<Pool*> opened;
  for (auto& [id, pool] : pools_.all()) {
    if (pool.state == PoolState::kSticky) opened.push_back(&pool);
  }
  if (opened.empty()) return nullptr;
  const auto set_states = [&](PoolState state) {
    for (Pool* const pool : opened) pool->change_state(state);
  };
  set_states(PoolState::kOpen);
  const absl::Cleanup close = [&] { set_states(PoolState::kSticky); };
  Block* const block = try_again(arena, size);
  return block != nullptr ? block : release_to_make_room(arena, size);
}

// Takes the smallest gap that fits between the live blocks of another of the pool's arenas. It
// comes last because the guest then pins memory that its own stream cannot reuse.
Block* Recovery::borrow_a_gap(PoolArena& arena, std::size_t size) {
  Block* best = nullptr;
  arena.pool.for_each_arena([&](const PoolArena& lender) {
    Block* const block = &lender.backing == &arena.backing ? lender.best_fit(size) : nullptr;
    if (block == nullptr || (best != nullptr && best->size <= block->size)) return;
    if (fences_.place(lender.stream, block->freed_at)) best = block;
  });
  if (best != nullptr) fences_.order_after(arena.stream, arena_of(*best).stream, best->freed_at);
  return best;
}

void Recovery::release_idle(Sweep sweep) {
  const Fences::LastResort last_resort(fences_);
  deferred_.wait_and_collect();
  for (Backing* const backing : backings_) {
    backing->drain_pools();
    backing->release_idle(sweep);
  }
}

}  // namespace caulk::core
