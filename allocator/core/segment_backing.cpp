#include "allocator/core/segment_backing.hpp"

#include <algorithm>

#include "allocator/core/pool.hpp"

namespace caulk::core {
namespace {

// The driver hands out memory in these units whatever is asked for.
constexpr std::size_t kSegmentUnit = 2 * kMiB;
// Requests under half of this share a segment, which spares driver calls and rounding.
constexpr std::size_t kSharedSegment = 20 * kMiB;

// Keeps the first segments that add up to `bytes`. False if all of them fall short.
bool keep_enough(std::vector<Block*>& segments, std::size_t bytes) {
  std::size_t total = 0;
  std::size_t count = 0;
  while (count < segments.size() && total < bytes) total += segments[count++]->size;
  segments.resize(count);
  return total >= bytes;
}

}  // namespace

SplitRules SegmentBacking::rules_for(Band band) const {
  if (band == Band::kSmall) return {};
  // No request of this band could use a smaller rest.
  return {.min_remainder = kLargestSmall + kAlignment,
          .max_split_size = parts_.options.max_split_size};
}

std::size_t SegmentBacking::preferred_segment_size(std::size_t size, const Options& options) {
  const bool shares =
      size > kLargestSmall && size < kSharedSegment / 2 && kSharedSegment < options.max_split_size;
  return shares ? kSharedSegment : round_up(size, kSegmentUnit);
}

Block* SegmentBacking::grow(Arena& arena, std::size_t size) {
  if (arena.pool.source != nullptr) return nullptr;
  const std::size_t preferred = preferred_segment_size(size, parts_.options);
  collect_garbage(arena, size);
  if (Block* const block = add_segment(arena, preferred)) return block;
  const std::size_t least = round_up(size, kSegmentUnit);
  return least < preferred ? add_segment(arena, least) : nullptr;
}

Block* SegmentBacking::add_segment(Arena& arena, std::size_t size) {
  if (!parts_.budget.allows(size)) return nullptr;
  parts_.heap.reserve_nodes(1);
  const std::optional<Address> address = parts_.device.allocate_segment(size);
  return address ? adopt(arena, *address, size) : nullptr;
}

Block* SegmentBacking::adopt(Arena& arena, Address address, std::size_t size) {
  parts_.heap.reserve_nodes(1);
  parts_.heap.count_obtained(size);
  parts_.recorder.record(Action::kMemoryObtained, {address, address + size}, arena);
  return parts_.heap.add_span(arena, address, size, BlockState::kFree);
}

void SegmentBacking::forget(Block* segment) {
  parts_.recorder.record(Action::kMemoryReleased, {segment->address, segment->end()},
                         *segment->arena);
  parts_.heap.count_released(segment->size);
  parts_.heap.remove_span(segment);
}

std::vector<SegmentBacking::Loan> SegmentBacking::end_idle_loans() {
  const std::vector<Block*> segments = releasable_segments(/*on_loan=*/true);
  if (!segments.empty()) parts_.streams.synchronize_device();
  std::vector<Loan> loans;
  loans.reserve(segments.size());
  for (Block* const segment : segments) {
    const Arena& arena = *segment->arena;
    loans.push_back({arena.pool.source, {segment->address, segment->end()}, arena.stream.handle});
    forget(segment);
  }
  return loans;
}

void SegmentBacking::collect_garbage(const Arena& arena, std::size_t size) {
  const std::size_t target = parts_.budget.soft_limit(size);
  const std::size_t reserved =
      parts_.heap.stats().reserved.current + preferred_segment_size(size, parts_.options);
  if (reserved <= target || parts_.fences.is_capturing(arena.stream)) return;
  std::vector<Block*> segments = releasable_segments();
  keep_enough(segments, reserved - target);
  release(segments);
}

// Only a close fit changes streams. Cutting up a large idle segment would pin what could be freed.
Block* SegmentBacking::reuse_idle(Arena& arena, std::size_t size) {
  for (Block* const segment : releasable_segments()) {
    Arena& owner = *segment->arena;
    const bool fits =
        segment->size >= size && segment->size <= preferred_segment_size(size, parts_.options);
    if (!fits || &owner.pool != &arena.pool) continue;
    if (!parts_.fences.place(owner.stream, segment->freed_at)) continue;
    parts_.fences.order_after(arena.stream, owner.stream, segment->freed_at);
    parts_.recorder.record(Action::kMemoryReleased, {segment->address, segment->end()}, owner);
    parts_.recorder.record(Action::kMemoryObtained, {segment->address, segment->end()}, arena);
    parts_.heap.move_span(segment, arena);
    parts_.heap.restamp(segment);
    return segment;
  }
  return nullptr;
}

// Oversize segments serve few requests, so they go before the rest of the cache.
bool SegmentBacking::release_some(std::size_t size) {
  std::vector<Block*> segments = releasable_segments();
  std::erase_if(segments,
                [](const Block* each) { return each->size < each->arena->rules.max_split_size; });
  if (!keep_enough(segments, size)) return false;
  release(segments);
  return true;
}

bool SegmentBacking::release_idle() {
  const std::vector<Block*> segments = releasable_segments();
  release(segments);
  return !segments.empty();
}

void SegmentBacking::release_all() {
  for (const auto& [address, first] : parts_.heap.spans()) {
    const Pool& pool = first->arena->pool;
    if (&pool.backing == this && pool.source == nullptr) parts_.device.free_segment(address);
  }
}

std::vector<Block*> SegmentBacking::releasable_segments(bool on_loan) const {
  std::vector<Block*> segments;
  for (const auto& [address, first] : parts_.heap.spans()) {
    const Pool& pool = first->arena->pool;
    if (first->state == BlockState::kFree && first->fills_span() && &pool.backing == this &&
        !pool.is_pinned() && (pool.source != nullptr) == on_loan) {
      segments.push_back(first);
    }
  }
  std::stable_sort(segments.begin(), segments.end(),
                   [](const Block* a, const Block* b) { return a->freed_at < b->freed_at; });
  return segments;
}

void SegmentBacking::release(const std::vector<Block*>& segments) {
  if (segments.empty()) return;
  // cuMemFree usually waits for the whole device but does not promise to. Waiting here adds no
  // delay, and also covers a released graph that is still running on some unknown stream.
  parts_.streams.synchronize_device();
  for (Block* const segment : segments) {
    parts_.device.free_segment(segment->address);
    forget(segment);
  }
}

}  // namespace caulk::core
