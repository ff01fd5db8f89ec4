// Block nodes, recycled so that the host heap is touched only when their number reaches a new high.
#pragma once

#include <array>
#include <cstddef>
#include <memory>
#include <vector>

#include "allocator/base/check.hpp"
#include "allocator/core/block.hpp"

namespace caulk::core {

class BlockStore {
 public:
  // Call before a change begins, so that it cannot run out of host memory halfway.
  void reserve(std::size_t nodes) {
    while (spare_count_ < nodes) [[unlikely]] {
        add_slab();
      }
  }

  // The node is in no index, and its other fields are stale.
  Block* take() {
    CAULK_ASSERT(spare_count_ > 0);
    Block* const block = spares_;
    spares_ = block->chain;
    --spare_count_;
    return block;
  }

  void put(Block* block) {
    block->chain = spares_;
    spares_ = block;
    ++spare_count_;
  }

  std::size_t in_use() const { return slabs_.size() * kSlabNodes - spare_count_; }

 private:
  static constexpr std::size_t kSlabNodes = 1024;
  using Slab = std::array<Block, kSlabNodes>;

  [[gnu::noinline]] void add_slab() {
    Slab& slab = *slabs_.emplace_back(std::make_unique<Slab>());
    for (std::size_t i = kSlabNodes; i-- > 0;) put(&slab[i]);
  }

  Block* spares_ = nullptr;
  std::size_t spare_count_ = 0;
  std::vector<std::unique_ptr<Slab>> slabs_;
};

}  // namespace caulk::core
