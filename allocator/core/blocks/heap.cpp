#include "allocator/core/blocks/heap.hpp"

#include <map>
#include <utility>

namespace caulk::core {

void Heap::add_nodes() {
  store_.add_slab();
  live_.reserve(store_.capacity());
}

Block* Heap::add_span(Arena& arena, const Extent& extent, BlockState state) {
  auto pages = std::make_unique<PageMap>(extent, arena.rules.page_unit);
  Block* const first = take_node();
  *first = {.address = extent.begin,
            .size = extent.size(),
            .arena = &arena,
            .noted = first->noted,
            .pages = pages.get()};
  Span span{first, extent.end, std::move(pages), spans_added_++};
  CAULK_CHECK(spans_.try_emplace(extent.begin, std::move(span)).second);
  footprint_->add(extent);
  arena.span_bytes += extent.size();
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
    unlist_vacant(block);
  }
  leave_arena(*block);
  spans_.erase(block->address);
  footprint_->remove(block->extent());
  store_.put(block);
}

void Heap::move_span(Block* block, Arena& arena) {
  CAULK_CHECK(is_free(block) && block->fills_span());
  unlist(block);
  leave_arena(*block);
  block->arena = &arena;
  arena.span_bytes += block->size;
  enlist(block);
}

void Heap::leave_arena(const Block& span) {
  span.arena->span_bytes -= span.size;
  if (span.arena->span_bytes == 0) emptied_pools_.insert(span.arena->pool_id);
}

Block* Heap::split_free(Block* block, Address address) {
  if (address == block->address) return block;
  unlist(block);
  Block* const upper = split(block, address - block->address);
  enlist(block);
  enlist(upper);
  return upper;
}

void Heap::vacate(Block* block, const Extent& extent) {
  const Extent pages = block->whole_pages();
  CAULK_CHECK(is_free(block) && pages.begin <= extent.begin && extent.end <= pages.end);
  unlist(block);
  if (extent.end < block->end()) enlist(split(block, extent.end - block->address));
  const bool has_lower_part = extent.begin > block->address;
  merge_and_enlist_vacant(has_lower_part ? split(block, extent.begin - block->address) : block);
  if (has_lower_part) enlist(block);
}

Block* Heap::fill(Arena& arena, std::span<const Extent> pages) {
  const Extent extent{pages.front().begin, pages.back().end};
  Block* block = arena.vacant_block_at(extent.begin);
  CAULK_CHECK(block != nullptr && extent.end <= block->end());
  for (const Extent& page : pages) block->pages->add(page);

  unlist_vacant(block);
  if (extent.end < block->end()) {
    enlist_vacant(split_between_pages(block, extent.end - block->address));
  }
  if (extent.begin > block->address) {
    block = split_between_pages(block, extent.begin - block->address);
    enlist_vacant(block->prev);
  }
  return merge_and_enlist(block);
}

void Heap::merge_and_enlist_vacant(Block* block) {
  if (is_vacant(block->next)) {
    unlist_vacant(block->next);
    absorb(block, block->next);
  }
  if (is_vacant(block->prev)) {
    block = block->prev;
    unlist_vacant(block);
    absorb(block, block->next);
  }
  enlist_vacant(block);
}

void Heap::enlist_vacant(Block* block) {
  block->state = BlockState::kVacant;
  block->arena->vacant[block->address] = block;
  block->arena->vacant_by_size[{block->size, block->address}] = block;
}

void Heap::unlist_vacant(Block* block) {
  CAULK_CHECK(block->arena->vacant.erase(block->address) == 1);
  block->arena->vacant_by_size.erase({block->size, block->address});
}

Heap::Spans::const_iterator Heap::span_containing(Address address) const {
  const auto above = spans_.upper_bound(address);
  const bool is_inside = above != spans_.begin() && address < std::prev(above)->second.end;
  return is_inside ? std::prev(above) : spans_.end();
}

Block* Heap::block_containing(Address address) const {
  if (Block* const block = live_.find(address)) return block;
  const auto span = span_containing(address);
  if (span == spans_.end()) return nullptr;
  return signposts_.find(address, span->second.first, store_.capacity());
}

std::optional<Heap::Stretch> Heap::backed_stretch_around(Address address) const {
  const auto span = span_containing(address);
  if (span == spans_.end()) return std::nullopt;
  const Arena& arena = *span->second.first->arena;
  Extent extent{span->first, span->second.end};
  const auto above = arena.vacant.upper_bound(address);
  if (above != arena.vacant.end()) extent.end = std::min(extent.end, above->first);
  if (above != arena.vacant.begin()) {
    extent.begin = std::max(extent.begin, std::prev(above)->second->end());
  }
  return extent.contains(address) ? std::optional(Stretch{extent, &span->second}) : std::nullopt;
}

void Heap::verify_edges(const Block& block) {
  if (is_vacant(&block)) {
    CAULK_VERIFY(block.head == 0 && block.tail == 0);
    return;
  }
  const Extent& first = block.pages->page_at(block.address);
  const Extent& last = block.pages->page_at(block.end() - 1);
  CAULK_VERIFY(block.head == (block.address == first.begin ? 0 : first.end - block.address));
  CAULK_VERIFY(block.tail == (block.end() == last.end ? 0 : block.end() - last.begin));
}

void Heap::verify() const {
  struct ArenaCounts {
    std::size_t span_bytes = 0;
    std::size_t free_blocks = 0;
    std::size_t vacant_blocks = 0;
  };
  std::map<const Arena*, ArenaCounts> arenas;
  std::size_t stranded = 0;
  std::size_t blocks = 0;
  std::size_t live_blocks = 0;
  Address previous_end{};

  for (const auto& [start, span] : spans_) {
    const Block* const first = span.first;
    CAULK_VERIFY(first->address == start && first->prev == nullptr && start >= previous_end);
    ArenaCounts& counts = arenas[first->arena];
    counts.span_bytes += span.end - start;
    for (const Block* block = first; block != nullptr; block = block->next, ++blocks) {
      CAULK_VERIFY(block->size > 0 && block->size % kAlignment == 0);
      CAULK_VERIFY(block->arena == first->arena && block->pages == span.pages.get());
      verify_edges(*block);
      CAULK_VERIFY(block->next == nullptr ||
                   (block->next->prev == block && block->next->address == block->end()));
      CAULK_VERIFY((block->awaited_streams > 0) == (block->state == BlockState::kPending));
      previous_end = block->end();
      switch (block->state) {
        case BlockState::kFree:
          CAULK_VERIFY(!is_free(block->next) && !block->has_slow_free);
          CAULK_VERIFY(block->arena->index_of(*block).holds(*block));
          CAULK_VERIFY(block->is_open_ended == is_vacant(block->next));
          ++counts.free_blocks;
          stranded += block->stranded();
          break;
        case BlockState::kLive:
          CAULK_VERIFY(live_.find(block->address) == block && block->requested <= block->size);
          ++live_blocks;
          break;
        case BlockState::kPending: break;
        case BlockState::kVacant:
          CAULK_VERIFY(!is_vacant(block->next));
          CAULK_VERIFY(block->arena->vacant.contains(block->address));
          CAULK_VERIFY(block->arena->vacant_by_size.contains({block->size, block->address}));
          ++counts.vacant_blocks;
          break;
      }
    }
    CAULK_VERIFY(previous_end == span.end);
  }

  for (const auto& [arena, counts] : arenas) {
    CAULK_VERIFY(arena->span_bytes == counts.span_bytes);
    CAULK_VERIFY(arena->enclosed.verify() + arena->open_ended.verify() == counts.free_blocks);
    CAULK_VERIFY(arena->vacant.size() == counts.vacant_blocks);
    CAULK_VERIFY(arena->vacant_by_size.size() == counts.vacant_blocks);
  }
  CAULK_VERIFY(stranded == stranded_ && stranded_ <= stranded_peak_);
  CAULK_VERIFY(blocks == store_.in_use() && live_blocks == live_.count());
}

}  // namespace caulk::core
