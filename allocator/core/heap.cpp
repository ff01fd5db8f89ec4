#include "allocator/core/heap.hpp"

#include <utility>

#include "absl/container/flat_hash_map.h"

namespace caulk::core {

Block* Heap::add_span(Arena& arena, Address address, std::size_t size, BlockState state) {
  Block*& first = spans_[address];
  CAULK_CHECK(first == nullptr);
  first = store_.take();
  *first = {.address = address, .size = size, .arena = &arena};
  join(arena);
  if (state == BlockState::kVacant) {
    enlist_vacant(first);
  } else {
    enlist(first);
  }
  return first;
}

void Heap::remove_span(Block* block) {
  CAULK_CHECK(block->fills_span());
  if (is_free(block)) {
    unlist(block);
  } else {
    CAULK_CHECK(block->arena->vacant.erase(block->address) == 1);
  }
  leave(*block->arena);
  spans_.erase(block->address);
  store_.put(block);
}

void Heap::move_span(Block* block, Arena& arena) {
  CAULK_CHECK(is_free(block) && block->fills_span());
  unlist(block);
  leave(*block->arena);
  block->arena = &arena;
  join(arena);
  enlist(block);
}

void Heap::join(Arena& arena) {
  if (arena.span_count++ == 0) arenas_.push_back(&arena);
}

void Heap::leave(Arena& arena) {
  if (--arena.span_count == 0) std::erase(arenas_, &arena);
}

Block* Heap::split_free(Block* block, Address address) {
  if (address == block->address) return block;
  store_.reserve(2);
  unlist(block);
  Block* const upper = split(block, address - block->address);
  enlist(block);
  enlist(upper);
  return upper;
}

void Heap::vacate(Block* block, const Extent& extent) {
  CAULK_CHECK(is_free(block) && block->address <= extent.begin && extent.end <= block->end());
  unlist(block);
  if (extent.end < block->end()) enlist(split(block, extent.end - block->address));
  const bool has_lower_part = extent.begin > block->address;
  enlist_vacant(has_lower_part ? split(block, extent.begin - block->address) : block);
  if (has_lower_part) enlist(block);
}

Block* Heap::fill(Arena& arena, const Extent& extent) {
  const auto above = arena.vacant.upper_bound(extent.begin);
  CAULK_CHECK(above != arena.vacant.begin());
  Block* block = std::prev(above)->second;
  CAULK_CHECK(extent.end <= block->end());
  if (extent.end < block->end())
    arena.vacant[extent.end] = split(block, extent.end - block->address);
  if (extent.begin > block->address) {
    block = split(block, extent.begin - block->address);
  } else {
    arena.vacant.erase(block->address);
  }
  return merge_and_enlist(block);
}

void Heap::enlist_vacant(Block* block) {
  auto& vacant = block->arena->vacant;
  block->state = BlockState::kVacant;
  if (is_vacant(block->next)) {
    vacant.erase(block->next->address);
    absorb_next(block);
  }
  if (is_vacant(block->prev)) {
    absorb_next(block->prev);
  } else {
    vacant[block->address] = block;
  }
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
  earlier_live_peak_ = live_peak();
  for (Gauge* gauge : {&stats_.requested, &stats_.allocated, &stats_.pending, &stats_.reserved,
                       &stats_.split_idle}) {
    gauge->peak = gauge->current;
  }
}

void Heap::verify(std::size_t loose_bytes) const {
  struct ArenaCounts {
    std::size_t spans = 0;
    std::size_t free_blocks = 0;
    std::size_t vacant_blocks = 0;
  };
  absl::flat_hash_map<const Arena*, ArenaCounts> arenas;
  Stats found;
  found.reserved.current = loose_bytes;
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
      if (block->state != BlockState::kVacant) found.reserved.current += block->size;
      switch (block->state) {
        case BlockState::kFree:
          CAULK_VERIFY(!is_free(block->next) && *block->link == block && !block->is_shared);
          CAULK_VERIFY(block->is_open_ended == is_vacant(block->next));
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
        case BlockState::kVacant:
          CAULK_VERIFY(!is_vacant(block->next));
          CAULK_VERIFY(block->arena->vacant.contains(block->address));
          ++counts.vacant_blocks;
          break;
      }
    }
  }

  for (const auto& [arena, counts] : arenas) {
    CAULK_VERIFY(arena->span_count == counts.spans);
    CAULK_VERIFY(arena->enclosed.verify() + arena->open_ended.verify() == counts.free_blocks);
    CAULK_VERIFY(arena->vacant.size() == counts.vacant_blocks);
  }
  CAULK_VERIFY(arenas.size() == arenas_.size());
  CAULK_VERIFY(blocks == store_.in_use() && live_blocks == live_.size());
  CAULK_VERIFY(live_blocks == stats_.allocations - stats_.frees);
  for (const auto gauge : {&Stats::requested, &Stats::allocated, &Stats::pending, &Stats::reserved,
                           &Stats::split_idle}) {
    CAULK_VERIFY((stats_.*gauge).current == (found.*gauge).current);
    CAULK_VERIFY((stats_.*gauge).current <= (stats_.*gauge).peak);
  }
}

}  // namespace caulk::core
