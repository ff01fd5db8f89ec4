#include "allocator/core/supply.hpp"

namespace caulk::core {

Backing& Supply::backing_for(PoolKind /*kind*/) { return segments_; }

Block* Supply::refill(Arena& arena, std::size_t size) {
  parts_.deferred.collect();
  if (Block* const block = arena.find(size)) return block;
  return arena.pool.backing.grow(arena, size);
}

Block* Supply::recover(Arena& arena, std::size_t size) {
  if (size > parts_.budget.ceiling() || parts_.fences.is_capturing(arena.stream)) return nullptr;

  if (Block* const block = reuse_idle(arena, size)) return block;
  if (parts_.deferred.wait_and_collect()) {
    if (Block* const block = reuse_idle(arena, size)) return block;
  }
  if (arena.pool.backing.release_some(size)) {
    if (Block* const block = refill(arena, size)) return block;
  }
  release_idle();
  if (Block* const block = refill(arena, size)) return block;
  return borrow(arena, size);
}

Block* Supply::reuse_idle(Arena& arena, std::size_t size) {
  if (Block* const block = arena.find(size)) return block;
  return arena.pool.backing.reuse_idle(arena, size);
}

// A gap between another arena's live blocks. It comes last because the guest then pins that span.
Block* Supply::borrow(const Arena& arena, std::size_t size) {
  Block* best = nullptr;
  arena.pool.for_each_arena([&](const Arena& lender) {
    Block* const block = lender.free.best_fit(size);
    if (block == nullptr || (best != nullptr && best->size <= block->size)) return;
    if (parts_.fences.place(lender.stream, block->freed_at)) best = block;
  });
  if (best != nullptr) parts_.fences.order_after(arena.stream, best->arena->stream, best->freed_at);
  return best;
}

void Supply::release_idle() { segments_.release_idle(); }

void Supply::release_all() { segments_.release_all(); }

}  // namespace caulk::core
