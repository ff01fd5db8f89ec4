#include "allocator/core/supply.hpp"

#include "allocator/core/pages/probe.hpp"

namespace caulk::core {

Supply::Supply(Parts& parts) : parts_(parts), segments_(parts) {
  if (parts.options.backing != BackingKind::kPages) return;
  const ProbeResult probe = probe_pages(parts.device);
  if (probe.granularity != 0) pages_ = std::make_unique<PageBacking>(parts, probe.granularity);
  fallback_reason_ = probe.why_not;
}

Backing& Supply::backing_for(PoolKind kind) {
  if (pages_ == nullptr || kind == PoolKind::kRegistered) return segments_;
  return *pages_;
}

BackingInfo Supply::describe() const {
  if (pages_ == nullptr)
    return {.kind = BackingKind::kSegments, .fallback_reason = fallback_reason_};
  return {.kind = BackingKind::kPages, .page_size = pages_->rules_for(Band::kLarge).page_size};
}

Block* Supply::refill(Arena& arena, std::size_t size) {
  parts_.deferred.collect();
  if (Block* const block = arena.find(size)) return block;
  return arena.pool.backing.grow(arena, size);
}

Block* Supply::recover(Arena& arena, std::size_t size) {
  if (size > parts_.budget.ceiling() || parts_.fences.is_capturing(arena.stream)) return nullptr;

  Block* block = reuse_idle(arena, size);
  // Each remedy says whether it changed anything.
  const auto attempt = [&](auto remedy) {
    if (block != nullptr || !remedy()) return;
    block = refill(arena, size);
    if (block == nullptr) block = reuse_idle(arena, size);
  };
  attempt([&] { return parts_.deferred.wait_and_collect(); });
  attempt([&] { return segments_.release_some(size); });
  attempt([&] { return segments_.release_idle(); });
  attempt([&] { return outlast_released_graphs(); });
  // A request for pages has already taken all the pages that it could use.
  if (pages_ != nullptr && &arena.pool.backing == &segments_) {
    attempt([&] { return pages_->release_some(size); });
    attempt([&] { return pages_->release_idle(); });
  }
  return block != nullptr ? block : borrow(arena, size);
}

Block* Supply::reuse_idle(Arena& arena, std::size_t size) {
  if (Block* const block = arena.find(size)) return block;
  return arena.pool.backing.reuse_idle(arena, size);
}

// A gap between another arena's live blocks. It comes last because the guest then pins that span.
Block* Supply::borrow(const Arena& arena, std::size_t size) {
  Block* best = nullptr;
  arena.pool.for_each_arena([&](const Arena& lender) {
    Block* const block = lender.best_fit(size);
    if (block == nullptr || (best != nullptr && best->size <= block->size)) return;
    if (parts_.fences.place(lender.stream, block->freed_at)) best = block;
  });
  if (best != nullptr) parts_.fences.order_after(arena.stream, best->arena->stream, best->freed_at);
  return best;
}

// A released graph may still be running, on a stream that the allocator has never seen.
bool Supply::outlast_released_graphs() {
  std::vector<Pool*> pools;
  for (const Arena* arena : parts_.heap.arenas()) {
    Pool& pool = arena->pool;
    if (&pool.backing == pages_.get() && pool.released && !pool.gives_up_pages())
      pools.push_back(&pool);
  }
  if (pools.empty()) return false;
  parts_.streams.synchronize_device();
  for (Pool* pool : pools) pool->has_outlasted_graph = true;
  return true;
}

void Supply::enable_peer_access(int peer) {
  if (pages_ != nullptr) pages_->enable_peer_access(peer);
}

void Supply::release_idle() {
  segments_.release_idle();
  outlast_released_graphs();
  if (pages_ != nullptr) pages_->release_idle();
}

void Supply::release_all() {
  segments_.release_all();
  if (pages_ != nullptr) pages_->release_all();
}

}  // namespace caulk::core
