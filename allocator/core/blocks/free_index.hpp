// The free blocks of one arena, searched for the exact best fit.
//
// The block that was made free last is usually the next to be split or merged, so it is kept aside
// and enters the trie only when a newer one comes. That changes no answer: it is put in before
// anything could happen to other blocks of its size.
#pragma once

#include <cstddef>
#include <utility>
#include <vector>

#include "allocator/core/blocks/size_trie.hpp"

namespace caulk::core {

class FreeIndex {
 public:
  void insert(Block* block) {
    if (Block* const older = std::exchange(newest_, block)) trie_.insert(older);
  }

  void remove(Block* block) {
    if (block == newest_) {
      newest_ = nullptr;
      return;
    }
    if (newest_ != nullptr && newest_->size == block->size) {
      trie_.insert(std::exchange(newest_, nullptr));
    }
    trie_.remove(block);
  }

  // A smallest block of at least `size` bytes, or null.
  Block* best_fit(std::size_t size) const {
    Block* const best = trie_.is_empty() ? nullptr : trie_.best_fit(size);
    if (newest_ == nullptr || newest_->size < size) return best;
    const bool is_newest_better = best == nullptr || newest_->size < best->size ||
                                  (newest_->size == best->size && newest_->address < best->address);
    return is_newest_better ? newest_ : best;
  }

  // The `count` largest blocks or so, down to `least` bytes: sizes within 2% count as equal. For
  // the slow path.
  std::vector<Block*> largest(std::size_t count, std::size_t least = kAlignment) const {
    std::vector<Block*> blocks = trie_.largest(count, least);
    if (newest_ != nullptr && newest_->size >= least) blocks.push_back(newest_);
    return blocks;
  }

  bool holds(const Block& block) const { return &block == newest_ || *block.link == &block; }
  // Returns the number of blocks.
  std::size_t verify() const { return trie_.verify() + (newest_ != nullptr ? 1 : 0); }

 private:
  Block* newest_ = nullptr;
  SizeTrie trie_;
};

}  // namespace caulk::core
