#include "allocator/core/backings/segments.hpp"

namespace caulk::core {
namespace {

// Keeps the first segments that add up to `bytes`. False if all of them fall short.
bool keep_enough(std::vector<Block*>& segments, std::size_t bytes) {
  std::size_t total = 0;
  std::size_t count = 0;
  while (count < segments.size() && total < bytes) total += segments[count++]->size;
  segments.resize(count);
  return total >= bytes;
}

}  // namespace

Block* SegmentBacking::grow(PoolArena& arena, std::size_t size, Fencer* fencer) {
  const std::size_t preferred = preferred_segment_size(size);
  if (fencer != nullptr) collect_garbage(size, *fencer);
  if (Block* const block = add_segment(arena, preferred)) return block;
  const std::size_t least = round_up(size, kSegmentUnit);
  return least < preferred ? add_segment(arena, least) : nullptr;
}

Block* SegmentBacking::add_segment(PoolArena& arena, std::size_t size) {
  if (!budget_.allows(size)) return nullptr;
  const std::optional<Address> address = device_.allocate_segment(size);
  return address ? adopt(arena, {*address, *address + size}) : nullptr;
}

// Releases the longest idle segments until one more would fit under the soft limit.
void SegmentBacking::collect_garbage(std::size_t size, Fencer& fencer) {
  const std::size_t target = budget_.soft_limit(size, BackingKind::kSegments);
  const std::size_t spent = budget_.spent() + preferred_segment_size(size);
  if (spent <= target) return;
  std::vector<Block*> segments = releasable_segments();
  keep_enough(segments, spent - target);
  release(segments, fencer);
}

// Only a close fit changes streams. Cutting up a large idle segment would pin what could be freed.
Block* SegmentBacking::reuse_idle(PoolArena& arena, std::size_t size, Fencer& fencer) {
  for (Block* const segment : releasable_segments()) {
    PoolArena& owner = arena_of(*segment);
    const bool fits = segment->size >= size && segment->size <= preferred_segment_size(size);
    if (!fits || &owner.pool != &arena.pool) continue;
    if (!fencer.place(owner.stream, segment->freed_at)) continue;
    fencer.order_after(arena.stream, owner.stream, segment->freed_at);
    ledger_.enter_departure(segment->extent(), owner);
    ledger_.enter_arrival(segment->extent(), arena);
    heap_.move_span(segment, arena);
    heap_.restamp(segment);
    return segment;
  }
  return nullptr;
}

// Oversize segments serve few requests, so they go before the rest of the cache.
bool SegmentBacking::release_some(std::size_t size, Fencer& fencer) {
  std::vector<Block*> segments = releasable_segments();
  std::erase_if(segments,
                [](const Block* each) { return each->size < each->arena->rules.max_split_size; });
  if (!keep_enough(segments, size)) return false;
  release(segments, fencer);
  return true;
}

bool SegmentBacking::release_idle(Sweep sweep, Fencer& fencer) {
  std::vector<Block*> segments = releasable_segments();
  if (sweep == Sweep::kReleasedPools) {
    std::erase_if(segments, [](const Block* each) { return !arena_of(*each).pool.is_released(); });
  }
  release(segments, fencer);
  return !segments.empty();
}

void SegmentBacking::release_all() {
  for (const auto& [start, span] : heap_.spans()) {
    if (owns(*span.first)) device_.free_segment(start);
  }
}

void SegmentBacking::release(const std::vector<Block*>& segments, Fencer& fencer) {
  if (segments.empty()) return;
  // cuMemFree usually waits for the whole device but does not promise to. Waiting here adds no
  // delay, and also covers a draining pool's graph.
  fencer.wait_for_device();
  for (Block* const segment : segments) {
    device_.free_segment(segment->address);
    forget(segment);
  }
}

}  // namespace caulk::core
