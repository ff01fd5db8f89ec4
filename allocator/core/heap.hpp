// The block layer: splits, merges and counts. It knows addresses, and nothing of what backs them.
#pragma once

#include <algorithm>
#include <cstddef>
#include <vector>

#include "absl/container/btree_map.h"
#include "allocator/base/check.hpp"
#include "allocator/core/arena.hpp"
#include "allocator/core/block.hpp"
#include "allocator/core/block_store.hpp"
#include "allocator/core/live_table.hpp"
#include "caulk/stats.hpp"

namespace caulk::core {

class Heap {
 public:
  // Each span's first block. A merge keeps the lower node, so these never change.
  using Spans = absl::btree_map<Address, Block*>;

  // Makes the low `size` bytes of a free block live.
  void allocate(Block* block, std::size_t size, std::size_t requested) {
    CAULK_ASSERT(block->state == BlockState::kFree && block->size >= size);
    store_.reserve(1);
    live_.reserve_one();
    unlist(block);
    if (block->arena->rules.splits(size, *block)) enlist(split(block, size));
    block->state = BlockState::kLive;
    block->requested = requested;
    live_.insert(block);

    ++stats_.allocations;
    stats_.requested.raise(requested);
    stats_.allocated.raise(block->size);
    note_split_idle();
  }

  // Makes the live block at `address` pending. Null if no live block starts there.
  Block* deallocate(Address address) {
    Block* const block = live_.extract(address);
    if (block == nullptr) return nullptr;
    block->state = BlockState::kPending;
    block->freed_at = tick();
    ++stats_.frees;
    stats_.requested.current -= block->requested;
    stats_.allocated.current -= block->size;
    stats_.pending.current += block->size;
    return block;
  }

  // Makes a pending block free.
  void recycle(Block* block) {
    CAULK_ASSERT(block->state == BlockState::kPending);
    stats_.pending.current -= block->size;
    merge_and_enlist(block);
    note_split_idle();
  }

  // For a block that stays pending past the call that freed it.
  void note_pending() { stats_.pending.raise(0); }

  // Call before the changes below: `add_span` takes one node, and `vacate` and `fill` up to two.
  void reserve_nodes(std::size_t count) { store_.reserve(count); }
  // Returns the span as one block, free or vacant.
  Block* add_span(Arena& arena, Address address, std::size_t size, BlockState state);
  // These two take a block that fills its span.
  void remove_span(Block* block);
  void move_span(Block* block, Arena& arena);

  // Returns the part of a free block from `address` up, which must be allocated at once.
  Block* split_free(Block* block, Address address);

  // Makes part of a free block vacant. What is left below it stays in the same node.
  void vacate(Block* block, const Extent& extent);
  // Makes vacant addresses free, and returns the free block that they end up in.
  Block* fill(Arena& arena, const Extent& extent);

  // The block, in any state, that `address` lies in; null outside every span.
  Block* block_containing(Address address) const;
  const Spans& spans() const { return spans_; }
  // Those with any span, oldest first.
  const std::vector<Arena*>& arenas() const { return arenas_; }

  Tick now() const { return Tick{clock_}; }
  // For memory that has just changed streams: only a new fence on its new stream covers the work
  // that the old one may still be doing.
  void restamp(Block* block) { block->freed_at = tick(); }

  const Stats& stats() const { return stats_; }
  // The most ever allocated, which `reset_peaks` does not forget.
  std::size_t live_peak() const { return std::max(earlier_live_peak_, stats_.allocated.peak); }
  void count_obtained(std::size_t bytes) { stats_.reserved.raise(bytes); }
  void count_released(std::size_t bytes) { stats_.reserved.current -= bytes; }
  void count_retry() { ++stats_.retries; }
  void count_failure() { ++stats_.failures; }
  void reset_peaks();

  // `loose_bytes` are reserved, but lie under no block.
  void verify(std::size_t loose_bytes) const;

 private:
  Tick tick() { return Tick{++clock_}; }

  static std::size_t split_idle_in(const Block& block) {
    return block.arena->rules.stranded_in(block);
  }

  // Halfway through a change the figure is too high, so its peak is taken only at the end.
  void note_split_idle() { stats_.split_idle.raise(0); }

  void enlist(Block* block) {
    block->state = BlockState::kFree;
    block->is_open_ended = is_vacant(block->next);
    block->arena->index_of(*block).insert(block);
    stats_.split_idle.current += split_idle_in(*block);
  }

  void unlist(Block* block) {
    stats_.split_idle.current -= split_idle_in(*block);
    block->arena->index_of(*block).remove(block);
  }

  // Cuts an unlisted block after `size` bytes, and returns the upper part.
  Block* split(Block* block, std::size_t size) {
    Block* const rest = store_.take();
    rest->address = block->address + size;
    rest->size = block->size - size;
    rest->arena = block->arena;
    rest->state = block->state;
    rest->freed_at = block->freed_at;
    rest->prev = block;
    rest->next = block->next;
    if (rest->next != nullptr) rest->next->prev = rest;
    block->next = rest;
    block->size = size;
    return rest;
  }

  // Both blocks are unlisted.
  void absorb_next(Block* block) {
    Block* const next = block->next;
    block->size += next->size;
    block->freed_at = std::max(block->freed_at, next->freed_at);
    block->next = next->next;
    if (block->next != nullptr) block->next->prev = block;
    store_.put(next);
  }

  Block* merge_and_enlist(Block* block) {
    if (is_free(block->next)) {
      unlist(block->next);
      absorb_next(block);
    }
    if (is_free(block->prev)) {
      block = block->prev;
      unlist(block);
      absorb_next(block);
    }
    enlist(block);
    return block;
  }

  void enlist_vacant(Block* block);
  void join(Arena& arena);
  void leave(Arena& arena);

  std::uint64_t clock_ = 0;
  Stats stats_;
  BlockStore store_;
  LiveTable live_;
  Spans spans_;
  std::vector<Arena*> arenas_;
  std::size_t earlier_live_peak_ = 0;
};

}  // namespace caulk::core
