// Finds a live block by its address.
//
// It chains through the blocks themselves. A general open-addressing map would leave tombstones
// under endless insertion and erasure, and clear them with a rehash in the middle of some request.
#pragma once

#include <cstddef>
#include <cstdint>
#include <utility>
#include <vector>

#include "allocator/core/blocks/block.hpp"

namespace caulk::core {

class LiveTable {
 public:
  // For up to `blocks` at once.
  void reserve(std::size_t blocks) {
    while (buckets_.size() < kBucketsPerBlock * blocks) grow();
  }

  void insert(Block* block) {
    block->chain = std::exchange(buckets_[bucket_of(block->address)], block);
  }

  Block* find(Address address) const {
    Block* block = buckets_[bucket_of(address)];
    while (block != nullptr && block->address != address) block = block->chain;
    return block;
  }

  // Removes and returns the block that starts at `address`; null if there is none.
  Block* extract(Address address) {
    for (Block** link = &buckets_[bucket_of(address)]; *link != nullptr; link = &(*link)->chain) {
      if ((*link)->address == address) [[likely]] {
        return std::exchange(*link, (*link)->chain);
      }
    }
    return nullptr;
  }

  // It walks the table, so it is for checks only.
  std::size_t count() const {
    std::size_t count = 0;
    for (const Block* block : buckets_) {
      for (; block != nullptr; block = block->chain) ++count;
    }
    return count;
  }

 private:
  static constexpr unsigned kInitialBits = 12;
  // Sparse buckets make a collision, and the mispredicted branch that it costs, rare.
  static constexpr std::size_t kBucketsPerBlock = 4;

  // Fibonacci hashing spreads the evenly spaced addresses that an allocator makes.
  std::size_t bucket_of(Address address) const {
    constexpr std::uint64_t kGoldenRatio = 0x9e3779b97f4a7c15;
    return (raw(address) * (kGoldenRatio / kAlignment)) >> shift_;
  }

  void grow() {
    const std::vector<Block*> old =
        std::exchange(buckets_, std::vector<Block*>(buckets_.size() * 2));
    --shift_;
    for (Block* block : old) {
      while (block != nullptr) insert(std::exchange(block, block->chain));
    }
  }

  std::vector<Block*> buckets_ = std::vector<Block*>(std::size_t{1} << kInitialBits);
  unsigned shift_ = 64 - kInitialBits;
};

}  // namespace caulk::core
