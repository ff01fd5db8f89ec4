#include "allocator/core/heap.hpp"

#include "absl/container/flat_hash_map.h"

namespace caulk::core {

Block* Heap::add_span(Arena& arena, Address address, std::size_t size) {
  Block*& first = spans_[address];
  CAULK_CHECK(first == nullptr);
  first = store_.take();
  *first = {.address = address, .size = size, .arena = &arena};
  enlist(first);
  ++arena.span_count;
  stats_.reserved.raise(size);
  return first;
}

void Heap::remove_span(Block* block) {
  CAULK_CHECK(is_free(block) && block->fills_span());
  unlist(block);
  --block->arena->span_count;
  stats_.reserved.current -= block->size;
  spans_.erase(block->address);
  store_.put(block);
}

void Heap::move_span(Block* block, Arena& arena) {
  CAULK_CHECK(is_free(block) && block->fills_span());
  unlist(block);
  --block->arena->span_count;
  block->arena = &arena;
  ++arena.span_count;
  enlist(block);
}

Block* Heap::block_containing(Address address) const {
  if (Block* const block = live_.find(address)) return block;
  const auto above = spans_.upper_bound(address);
  if (above == spans_.begin()) return nullptr;
  Block* block = std::prev(above)->second;
  while (block != nullptr && block->end() <= address) block = block->next;
  return block;
}

void Heap::reset_peaks() {
  for (Gauge* gauge : {&stats_.requested, &stats_.allocated, &stats_.pending, &stats_.reserved,
                       &stats_.split_idle}) {
    gauge->peak = gauge->current;
  }
}

void Heap::verify() const {
  struct ArenaCounts {
    std::size_t spans = 0;
    std::size_t free_blocks = 0;
  };
  absl::flat_hash_map<const Arena*, ArenaCounts> arenas;
  Stats found;
  std::size_t blocks = 0;
  std::size_t live_blocks = 0;
  Address previous_end{};

  for (const auto& [start, first] : spans_) {
    CAULK_VERIFY(first->address == start && first->prev == nullptr && start >= previous_end);
    ArenaCounts& counts = arenas[first->arena];
    ++counts.spans;
    for (const Block* block = first; block != nullptr; block = block->next, ++blocks) {
      CAULK_VERIFY(block->size > 0 && block->size % kAlignment == 0);
      CAULK_VERIFY(block->arena == first->arena);
      CAULK_VERIFY(block->next == nullptr ||
                   (block->next->prev == block && block->next->address == block->end()));
      CAULK_VERIFY((block->awaited_streams > 0) == (block->state == BlockState::kPending));
      previous_end = block->end();
      found.reserved.current += block->size;
      switch (block->state) {
        case BlockState::kFree:
          CAULK_VERIFY(!is_free(block->next) && *block->link == block && !block->is_shared);
          ++counts.free_blocks;
          found.split_idle.current += split_idle_in(*block);
          break;
        case BlockState::kLive:
          CAULK_VERIFY(live_.find(block->address) == block && block->requested <= block->size);
          ++live_blocks;
          found.requested.current += block->requested;
          found.allocated.current += block->size;
          break;
        case BlockState::kPending: found.pending.current += block->size; break;
      }
    }
  }

  for (const auto& [arena, counts] : arenas) {
    CAULK_VERIFY(arena->span_count == counts.spans && arena->free.verify() == counts.free_blocks);
  }
  CAULK_VERIFY(blocks == store_.in_use() && live_blocks == live_.size());
  CAULK_VERIFY(live_blocks == stats_.allocations - stats_.frees);
  for (const auto gauge : {&Stats::requested, &Stats::allocated, &Stats::pending, &Stats::reserved,
                           &Stats::split_idle}) {
    CAULK_VERIFY((stats_.*gauge).current == (found.*gauge).current);
    CAULK_VERIFY((stats_.*gauge).current <= (stats_.*gauge).peak);
  }
}

}  // namespace caulk::core
