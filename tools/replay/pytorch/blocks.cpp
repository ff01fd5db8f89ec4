#include "tools/replay/pytorch/blocks.hpp"

#include <algorithm>
#include <iterator>
#include <utility>

namespace caulk::replay::pytorch {

namespace {

bool is_releasable(const CachedBlock& block) {
  if (!block.is_expandable) return block.fills_segment();
  if (block.size < block.cache->page_size) return false;
  const auto [begin, end] = block.whole_pages();
  return begin < end;
}

}  // namespace

std::pair<Address, Address> CachedBlock::whole_pages() const {
  return {base + round_up(address - base, cache->page_size),
          base + round_down(end() - base, cache->page_size)};
}

std::vector<CachedBlock*> Cache::releasable_blocks() const {
  std::vector<CachedBlock*> blocks = releasable;
  std::ranges::sort(blocks, std::less(),
                    [](const CachedBlock* each) { return each->entry->first; });
  return blocks;
}

CachedBlock& Blocks::add_segment(CachedBlock block) {
  block.segment = ++segments_;
  block.base = block.address;
  CachedBlock& added = create(block);
  heads_[block.base] = &added;
  ++block.cache->segments;
  enlist(added);
  return added;
}

void Blocks::remove_segment(CachedBlock& block) {
  unlist(block);
  heads_.erase(block.base);
  --block.cache->segments;
  destroy(block);
}

CachedBlock& Blocks::create(const CachedBlock& like) {
  if (spare_.empty()) return store_.emplace_back(like);
  CachedBlock& block = *spare_.back() = like;
  spare_.pop_back();
  return block;
}

void Blocks::destroy(CachedBlock& block) {
  if (last_found_ == &block) last_found_ = nullptr;
  spare_.push_back(&block);
}

CachedBlock& Blocks::change(CachedBlock& block, Address address, std::size_t size, State state) {
  unlist(block);
  CachedBlock* part = &block;
  if (address > block.address) {
    part = &split(block, address);
    enlist(block);
  }
  if (size < part->size) enlist(split(*part, address + size));
  part->state = state;

  if (state != State::kActive) {
    if (CachedBlock* const upper = part->after; upper != nullptr && upper->state == state) {
      unlist(*upper);
      absorb(*part, *upper);
    }
    if (CachedBlock* const lower = part->before; lower != nullptr && lower->state == state) {
      unlist(*lower);
      absorb(*lower, *std::exchange(part, lower));
    }
  }
  enlist(*part);
  return *part;
}

CachedBlock* Blocks::containing(Address address) {
  const auto above = heads_.upper_bound(address);
  if (above == heads_.begin()) return nullptr;
  CachedBlock* block = std::prev(above)->second;
  if (last_found_ != nullptr && last_found_->segment == block->segment &&
      last_found_->address <= address) {
    block = last_found_;
  }
  while (block != nullptr && block->end() <= address) block = block->after;
  return last_found_ = block;
}

void Blocks::enlist(CachedBlock& block) {
  block.cached_at = block.cache->searches;
  if (block.state == State::kActive) active_[block.address] = &block;
  if (block.state == State::kFree) enlist_free(block);
  if (block.state == State::kUnmapped) {
    block.cache->unmapped[{block.stream.handle(), block.address}] = &block;
  }
}

void Blocks::enlist_free(CachedBlock& block) {
  Cache& cache = *block.cache;
  const FreeKey key{block.stream.handle(), block.size, prefers_oldest_ ? block.segment : 0,
                    block.address};
  if (spare_entries_.empty()) {
    block.entry = cache.free.emplace(key, &block).first;
  } else {
    FreeBlocks::node_type& entry = spare_entries_.back();
    entry.key() = key;
    entry.mapped() = &block;
    block.entry = cache.free.insert(std::move(entry)).position;
    spare_entries_.pop_back();
  }
  if (!is_releasable(block)) return;
  block.releasable_at = cache.releasable.size();
  cache.releasable.push_back(&block);
}

void Blocks::unlist_free(CachedBlock& block) {
  Cache& cache = *block.cache;
  spare_entries_.push_back(cache.free.extract(block.entry));
  if (!block.releasable_at) return;
  CachedBlock* const last = cache.releasable[*block.releasable_at] = cache.releasable.back();
  last->releasable_at = block.releasable_at;
  cache.releasable.pop_back();
  block.releasable_at.reset();
}

void Blocks::unlist(CachedBlock& block) {
  if (block.state == State::kActive) active_.erase(block.address);
  if (block.state == State::kFree) unlist_free(block);
  if (block.state == State::kUnmapped) {
    block.cache->unmapped.erase({block.stream.handle(), block.address});
  }
}

// Returns the upper part.
CachedBlock& Blocks::split(CachedBlock& block, Address at) {
  CachedBlock& upper = create(block);
  upper.before = &block;
  if (block.after != nullptr) block.after->before = &upper;
  block.after = &upper;
  upper.address = at;
  upper.size = block.end() - at;
  block.size -= upper.size;
  return upper;
}

void Blocks::absorb(CachedBlock& lower, CachedBlock& upper) {
  lower.size += upper.size;
  lower.after = upper.after;
  if (upper.after != nullptr) upper.after->before = &lower;
  destroy(upper);
}

}  // namespace caulk::replay::pytorch
