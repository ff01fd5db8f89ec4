// Block nodes, recycled so that the host heap is touched only when their number reaches a new high.
#pragma once

#include <array>
#include <bit>
#include <cstddef>
#include <memory>
#include <span>
#include <utility>
#include <vector>

#include "allocator/core/blocks/block.hpp"

namespace caulk::core {

// A node that has changed since the live blocks were last counted.
struct Uncounted {
  Block* node = nullptr;
  // Its `live_size` at that count.
  std::size_t counted_size = 0;
};

class BlockStore {
 public:
  bool has_spare() const { return spares_ != nullptr; }
  void add_slab() {
    Slab& slab = *slabs_.emplace_back(std::make_unique<Slab>());
    for (std::size_t i = kSlabNodes; i-- > 0;) put(&slab[i]);
    changes_.reserve(std::bit_ceil(capacity()));
    uncounted_.reserve(std::bit_ceil(capacity()));
  }

  // There must be a spare. It is in no index, and its other fields are stale.
  Block* take() { return std::exchange(spares_, spares_->chain); }

  void put(Block* block) {
    // This tells Signposts that the node is no block any more.
    block->size = 0;
    block->chain = spares_;
    spares_ = block;
  }

  // Call it before the change. A node is listed once however often it changes, so in a loop this is
  // one test of a byte.
  void note_change(Block* block) {
    if (block->noted != Noted::kInBoth) [[unlikely]] {
      list_change(block);
    }
  }

  // The two lists differ in when they are forgotten. A listed node may be in any state by now, or
  // spare.
  std::span<Block* const> changes() const { return changes_; }
  void forget_changes() {
    for (Block* const block : changes_) keep_only(*block, Noted::kInUncounted);
    changes_.clear();
  }
  std::span<const Uncounted> uncounted() const { return uncounted_; }
  void forget_uncounted() {
    for (const Uncounted& each : uncounted_) keep_only(*each.node, Noted::kInChanges);
    uncounted_.clear();
  }

  std::size_t capacity() const { return slabs_.size() * kSlabNodes; }
  // It walks the spare nodes, so it is for checks only.
  std::size_t in_use() const {
    std::size_t count = capacity();
    for (const Block* spare = spares_; spare != nullptr; spare = spare->chain) --count;
    return count;
  }

 private:
  // 128 KiB. The size is arbitrary.
  static constexpr std::size_t kSlabNodes = 1024;
  using Slab = std::array<Block, kSlabNodes>;

  static void keep_only(Block& block, Noted list) {
    block.noted = block.is_noted(list) ? list : Noted::kNowhere;
  }

  [[gnu::cold, gnu::noinline]] void list_change(Block* block) noexcept {
    if (!block->is_noted(Noted::kInChanges)) changes_.push_back(block);
    if (!block->is_noted(Noted::kInUncounted)) uncounted_.push_back({block, block->live_size()});
    block->noted = Noted::kInBoth;
  }

  Block* spares_ = nullptr;
  std::vector<std::unique_ptr<Slab>> slabs_;
  // These have room for every node.
  std::vector<Block*> changes_;
  std::vector<Uncounted> uncounted_;
};

}  // namespace caulk::core
