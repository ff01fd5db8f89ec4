// The block layer: it splits and merges. It knows addresses, and nothing of what backs them.
#pragma once

#include <algorithm>
#include <cstddef>
#include <memory>
#include <optional>
#include <span>
#include <utility>

#include "absl/container/btree_map.h"
#include "absl/container/btree_set.h"
#include "allocator/base/check.hpp"
#include "allocator/core/blocks/arena.hpp"
#include "allocator/core/blocks/block.hpp"
#include "allocator/core/blocks/block_store.hpp"
#include "allocator/core/blocks/footprint.hpp"
#include "allocator/core/blocks/live_table.hpp"
#include "allocator/core/blocks/page_map.hpp"
#include "allocator/core/blocks/signposts.hpp"

namespace caulk::core {

class Heap {
 public:
  struct Span {
    // A merge keeps the lower node, so this never changes.
    Block* first = nullptr;
    Address end{};
    std::unique_ptr<PageMap> pages;
    // Spans are numbered as they come.
    std::uint64_t serial = 0;
  };
  // By their starts.
  using Spans = absl::btree_map<Address, Span>;

  struct Stretch {
    Extent extent;
    const Span* span = nullptr;
  };

  // Makes the low `size` bytes of a free block live.
  void allocate(Block* block, std::size_t size, std::size_t requested) {
    CAULK_ASSERT(block->state == BlockState::kFree && block->size >= size);
    unlist(block);
    if (block->arena->rules.splits(size, *block)) enlist(split(block, size));
    block->state = BlockState::kLive;
    block->requested = requested;
    live_.insert(block);
    update_stranded_peak();
  }

  // Makes the live block at `address` pending. Null if no live block starts there.
  Block* deallocate(Address address) {
    Block* const block = live_.extract(address);
    if (block == nullptr) return nullptr;
    note_change(block);
    block->state = BlockState::kPending;
    block->freed_at = tick();
    return block;
  }

  // Makes a pending block free.
  void recycle(Block* block) {
    CAULK_ASSERT(block->state == BlockState::kPending);
    merge_and_enlist(block);
    update_stranded_peak();
  }

  // Returns the span as one block, free or vacant.
  Block* add_span(Arena& arena, const Extent& extent, BlockState state);
  // Forgets the span that `block` fills.
  void remove_span(Block* block);
  // Gives the span that a free `block` fills to another arena.
  void move_span(Block* block, Arena& arena);

  // Returns the part of a free block from `address` up, which must be allocated at once.
  Block* split_free(Block* block, Address address);

  // Makes whole pages of a free block vacant. What is left below them stays in the same node.
  void vacate(Block* block, const Extent& extent);
  // Puts adjoining pages at vacant addresses, and returns the free block that they end up in.
  Block* fill(Arena& arena, std::span<const Extent> pages);

  // The block, in any state, that `address` lies in; null outside every span.
  Block* block_containing(Address address) const;
  // All the addresses around this one, within its span, up to the nearest vacant ones.
  std::optional<Stretch> backed_stretch_around(Address address) const;
  const Spans& spans() const { return spans_; }
  const Footprint& footprint() const { return *footprint_; }
  // The sum of `Block::stranded` over the free blocks.
  std::size_t stranded() const { return stranded_; }
  // The most that it has been after an allocation or a free, since the last reset.
  std::size_t stranded_peak() const { return stranded_peak_; }
  void reset_stranded_peak() { stranded_peak_ = stranded_; }

  // The nodes that have become free or live blocks, or ceased to be, since each list was last
  // forgotten. This lets the slow paths keep indexes that the fast path does not pay for.
  std::span<Block* const> changes() const { return store_.changes(); }
  void forget_changes() { store_.forget_changes(); }
  std::span<const Uncounted> uncounted() const { return store_.uncounted(); }
  void forget_uncounted() { store_.forget_uncounted(); }
  void note_change(Block* block) { store_.note_change(block); }

  // The pools in which an arena has lost its last span, since the last call.
  absl::btree_set<PoolId> take_emptied_pools() { return std::exchange(emptied_pools_, {}); }

  // In address order.
  template <typename Visitor>
  void for_each_block(Visitor visit) const {
    for (const auto& [start, span] : spans_) {
      for (const Block* block = span.first; block != nullptr; block = block->next) visit(*block);
    }
  }

  Tick now() const { return Tick{clock_}; }
  // For memory that has just changed streams: only a new fence on its new stream covers the work
  // that the old one may still be doing.
  void restamp(Block* block) {
    block->freed_at = tick();
    note_change(block);
  }

  void verify() const;

 private:
  Tick tick() { return Tick{++clock_}; }

  void update_stranded_peak() {
    if (stranded_ > stranded_peak_) [[unlikely]] {
      stranded_peak_ = stranded_;
    }
  }

  Block* take_node() {
    if (!store_.has_spare()) [[unlikely]] {
      add_nodes();
    }
    return store_.take();
  }
  [[gnu::cold]] void add_nodes();

  void enlist(Block* block) {
    block->state = BlockState::kFree;
    block->is_open_ended = is_vacant(block->next);
    stranded_ += block->stranded();
    note_change(block);
    block->arena->index_of(*block).insert(block);
  }

  void unlist(Block* block) {
    stranded_ -= block->stranded();
    note_change(block);
    block->arena->index_of(*block).remove(block);
  }

  // Cuts an unlisted block after `size` bytes, and returns the upper part.
  Block* split(Block* block, std::size_t size) {
    Block* const rest = split_between_pages(block, size);
    const Extent& page = rest->pages->page_at(rest->address);
    block->tail = rest->address - page.begin;
    rest->head = block->tail == 0 ? 0 : page.end - rest->address;
    return rest;
  }

  Block* split_between_pages(Block* block, std::size_t size) {
    Block* const rest = take_node();
    rest->head = 0;
    rest->tail = std::exchange(block->tail, 0);
    rest->pages = block->pages;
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

  // The block and `next`, its upper neighbour, must be unlisted.
  void absorb(Block* block, Block* next) {
    block->size += next->size;
    block->tail = next->tail;
    block->freed_at = std::max(block->freed_at, next->freed_at);
    block->next = next->next;
    if (block->next != nullptr) block->next->prev = block;
    store_.put(next);
  }

  Block* merge_and_enlist(Block* block) {
    if (Block* const next = block->next; is_free(next)) {
      unlist(next);
      absorb(block, next);
    }
    if (Block* const prev = block->prev; is_free(prev)) {
      unlist(prev);
      absorb(prev, std::exchange(block, prev));
    }
    enlist(block);
    return block;
  }

  void merge_and_enlist_vacant(Block* block);
  static void enlist_vacant(Block* block);
  static void unlist_vacant(Block* block);
  Spans::const_iterator span_containing(Address address) const;
  void leave_arena(const Block& span);
  static void verify_edges(const Block& block);

  std::uint64_t clock_ = 0;
  std::uint64_t spans_added_ = 0;
  std::size_t stranded_ = 0;
  std::size_t stranded_peak_ = 0;
  BlockStore store_;
  LiveTable live_;
  Spans spans_;
  absl::btree_set<PoolId> emptied_pools_;
  mutable Signposts signposts_;
  // Apart, to keep its 32 KiB from between the members that the fast path reads.
  const std::unique_ptr<Footprint> footprint_ = std::make_unique<Footprint>();
};

}  // namespace caulk::core
