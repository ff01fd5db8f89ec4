#include "tools/replay/pytorch/blocks.hpp"

#include <iterator>
#include <utility>

namespace caulk::replay::pytorch {

std::vector<Block*> Cache::free_blocks() const {
  std::vector<Block*> blocks;
  blocks.reserve(free.size());
  for (const auto& [key, block] : free) blocks.push_back(block);
  return blocks;
}

Block& Blocks::add_segment(Block block) {
  block.segment = ++segments_;
  block.base = block.address;
  Block& added = create(block);
  heads_[block.base] = &added;
  enlist(added);
  return added;
}

void Blocks::remove_segment(Block& block) {
  unlist(block);
  heads_.erase(block.base);
  destroy(block);
}

Block& Blocks::create(const Block& like) {
  if (spare_.empty()) return store_.emplace_back(like);
  Block& block = *spare_.back() = like;
  spare_.pop_back();
  return block;
}

void Blocks::destroy(Block& block) {
  if (last_found_ == &block) last_found_ = nullptr;
  spare_.push_back(&block);
}

Block& Blocks::change(Block& block, Address address, std::size_t size, State state) {
  unlist(block);
  Block* part = &block;
  if (address > block.address) {
    part = &split(block, address);
    enlist(block);
  }
  if (size < part->size) enlist(split(*part, address + size));
  part->state = state;

  if (state != State::kActive) {
    if (Block* const upper = part->after; upper != nullptr && upper->state == state) {
      unlist(*upper);
      absorb(*part, *upper);
    }
    if (Block* const lower = part->before; lower != nullptr && lower->state == state) {
      unlist(*lower);
      absorb(*lower, *std::exchange(part, lower));
    }
  }
  enlist(*part);
  return *part;
}

Block* Blocks::containing(Address address) {
  const auto above = heads_.upper_bound(address);
  if (above == heads_.begin()) return nullptr;
  Block* block = std::prev(above)->second;
  if (last_found_ != nullptr && last_found_->segment == block->segment &&
      last_found_->address <= address) {
    block = last_found_;
  }
  while (block != nullptr && block->end() <= address) block = block->after;
  return last_found_ = block;
}

Cache::FreeKey Blocks::key_of(const Block& block) const {
  return {block.stream.handle(), block.size, prefers_oldest_ ? block.segment : 0, block.address};
}

void Blocks::enlist(Block& block) {
  block.cached_at = block.cache->searches;
  if (block.state == State::kActive) active_[block.address] = &block;
  if (block.state == State::kFree) block.cache->free[key_of(block)] = &block;
  if (block.state == State::kUnmapped) {
    block.cache->unmapped[{block.stream.handle(), block.address}] = &block;
  }
}

void Blocks::unlist(const Block& block) {
  if (block.state == State::kActive) active_.erase(block.address);
  if (block.state == State::kFree) block.cache->free.erase(key_of(block));
  if (block.state == State::kUnmapped) {
    block.cache->unmapped.erase({block.stream.handle(), block.address});
  }
}

// Returns the upper part.
Block& Blocks::split(Block& block, Address at) {
  Block& upper = create(block);
  upper.before = &block;
  if (block.after != nullptr) block.after->before = &upper;
  block.after = &upper;
  upper.address = at;
  upper.size = block.end() - at;
  block.size -= upper.size;
  return upper;
}

void Blocks::absorb(Block& lower, Block& upper) {
  lower.size += upper.size;
  lower.after = upper.after;
  if (upper.after != nullptr) upper.after->before = &lower;
  destroy(upper);
}

}  // namespace caulk::replay::pytorch
