// Free blocks, ordered by size.
//
// Two levels of bitmap find the next class that holds anything. Within a class, a binary trie on
// the remaining bits of the size orders the blocks, and blocks of one size hang off one node as
// twins. A trie is never deeper than the size has bits, so no cost grows with the number of blocks.
// Most classes hold one size, and there the trie is a single node.
#pragma once

#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <utility>
#include <vector>

#include "allocator/base/check.hpp"
#include "allocator/core/blocks/block.hpp"
#include "allocator/core/blocks/size_class.hpp"

namespace caulk::core {

class SizeTrie {
 public:
  SizeTrie() = default;
  // Blocks point back into `roots_`.
  SizeTrie(const SizeTrie&) = delete;
  SizeTrie& operator=(const SizeTrie&) = delete;

  void insert(Block* block) {
    const SizeClass size_class = size_class_of(block->size);
    steps_[size_class.level()] |= std::uint64_t{1} << size_class.step();
    levels_ |= std::uint64_t{1} << size_class.level();

    Block** link = &roots_[size_class.index];
    for (std::uint64_t bits = size_class.residue; *link != nullptr && (*link)->size != block->size;
         bits <<= 1) {
      link = &(*link)->child[bits >> 63];
    }
    for (unsigned passed = 0;
         passed < kSortedTwins && *link != nullptr && (*link)->address < block->address; ++passed) {
      link = &(*link)->twin;
    }
    block->child = {};
    if (Block* const next = *link; next != nullptr && has_children(*next)) [[unlikely]] {
      attach(&block->child[0], std::exchange(next->child[0], nullptr));
      attach(&block->child[1], std::exchange(next->child[1], nullptr));
    }
    attach(&block->twin, *link);
    attach(link, block);
  }

  void remove(Block* block) {
    CAULK_ASSERT(*block->link == block);
    Block* heir = block->twin;
    if (has_children(*block)) [[unlikely]] {
      if (heir == nullptr) heir = detach_leaf_below(*block);
      attach(&heir->child[0], block->child[0]);
      attach(&heir->child[1], block->child[1]);
    }
    attach(block->link, heir);
    if (heir == nullptr) clear_if_empty(size_class_of(block->size));
  }

  bool is_empty() const { return levels_ == 0; }

  // A smallest block of at least `size` bytes, or null.
  Block* best_fit(std::size_t size) const {
    const SizeClass size_class = size_class_of(size);
    if (Block* const root = roots_[size_class.index]) {
      if (root->size == size) return root;
      if (Block* const fit = best_fit_below(root, size, size_class.residue)) return fit;
    }
    std::size_t level = size_class.level();
    std::uint64_t steps = steps_[level] & (~std::uint64_t{1} << size_class.step());
    if (steps == 0) {
      const std::uint64_t levels = levels_ & (~std::uint64_t{1} << level);
      if (levels == 0) return nullptr;
      level = static_cast<unsigned>(std::countr_zero(levels));
      steps = steps_[level];
    }
    const auto step = static_cast<unsigned>(std::countr_zero(steps));
    return smallest_below(roots_[level * kStepsPerLevel + step]);
  }

  // Up to `count` blocks, from the largest class down to that of `least`. For the slow path.
  std::vector<Block*> largest(std::size_t count, std::size_t least) const;

  // Returns the number of blocks.
  std::size_t verify() const;

 private:
  // Among equal sizes, taking the lowest address leaves the most room to merge above. Sorting only
  // the first few keeps nearly all of that gain, at a fixed cost.
  static constexpr unsigned kSortedTwins = 4;

  static bool has_children(const Block& block) {
    return block.child[0] != nullptr || block.child[1] != nullptr;
  }

  static Block* lower_child(const Block& block) {
    return block.child[block.child[0] == nullptr ? 1 : 0];
  }

  static void attach(Block** link, Block* block) {
    *link = block;
    if (block != nullptr) block->link = link;
  }

  // Any descendant shares its ancestor's prefix, so a leaf can stand in for it.
  static Block* detach_leaf_below(const Block& block) {
    Block* leaf = lower_child(block);
    while (has_children(*leaf)) leaf = lower_child(*leaf);
    *leaf->link = nullptr;
    return leaf;
  }

  // A node's own size is unordered against its children's, so each on the way is a candidate.
  static Block* smallest_below(Block* node) {
    Block* best = node;
    while ((node = lower_child(*node)) != nullptr) {
      if (node->size < best->size) best = node;
    }
    return best;
  }

  static Block* best_fit_below(Block* node, std::size_t size, std::uint64_t bits) {
    Block* best = nullptr;
    // The deepest subtree passed by whose sizes all exceed the request.
    Block* larger = nullptr;
    for (; node != nullptr; node = node->child[bits >> 63], bits <<= 1) {
      if (node->size == size) return node;
      if (node->size > size && (best == nullptr || node->size < best->size)) best = node;
      if (bits >> 63 == 0 && node->child[1] != nullptr) larger = node->child[1];
    }
    if (larger == nullptr) return best;
    larger = smallest_below(larger);
    return best != nullptr && best->size < larger->size ? best : larger;
  }

  void clear_if_empty(SizeClass size_class) {
    if (roots_[size_class.index] != nullptr) return;
    std::uint64_t& steps = steps_[size_class.level()];
    steps &= ~(std::uint64_t{1} << size_class.step());
    levels_ &= ~(std::uint64_t{steps == 0} << size_class.level());
  }

  std::uint64_t levels_ = 0;
  std::array<std::uint64_t, kLevels> steps_{};
  std::array<Block*, std::size_t{kLevels} * kStepsPerLevel> roots_{};
};

}  // namespace caulk::core
