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
  Block& added = blocks_[block.base] = std::move(block);
  enlist(added);
  return added;
}

void Blocks::remove_segment(Block& block) {
  unlist(block);
  blocks_.erase(Address(block.address));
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
    if (const Block* const upper = after(*part); upper != nullptr && upper->state == state) {
      unlist(*upper);
      absorb(*part, *upper);
    }
    if (Block* const lower = before(*part); lower != nullptr && lower->state == state) {
      unlist(*lower);
      absorb(*lower, *std::exchange(part, lower));
    }
  }
  enlist(*part);
  return *part;
}

Block* Blocks::containing(Address address) {
  const auto above = blocks_.upper_bound(address);
  if (above == blocks_.begin()) return nullptr;
  Block& block = std::prev(above)->second;
  return address < block.end() ? &block : nullptr;
}

Cache::FreeKey Blocks::key_of(const Block& block) const {
  return {block.stream.handle(), block.size, prefers_oldest_ ? block.segment : 0, block.address};
}

void Blocks::enlist(Block& block) {
  block.cached_at = block.cache->searches;
  if (block.state == State::kFree) block.cache->free[key_of(block)] = &block;
  if (block.state == State::kUnmapped) {
    block.cache->unmapped[{block.stream.handle(), block.address}] = &block;
  }
}

void Blocks::unlist(const Block& block) {
  if (block.state == State::kFree) block.cache->free.erase(key_of(block));
  if (block.state == State::kUnmapped) {
    block.cache->unmapped.erase({block.stream.handle(), block.address});
  }
}

// Returns the upper part.
Block& Blocks::split(Block& block, Address at) {
  Block& upper = blocks_[at] = block;
  upper.address = at;
  upper.size = block.end() - at;
  block.size -= upper.size;
  return upper;
}

void Blocks::absorb(Block& lower, const Block& upper) {
  lower.size += upper.size;
  blocks_.erase(Address(upper.address));
}

}  // namespace caulk::replay::pytorch
