// The memory that one pool keeps for one stream and one band of sizes.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <utility>
#include <vector>

#include "absl/container/btree_map.h"
#include "allocator/core/blocks/block.hpp"
#include "allocator/core/blocks/free_index.hpp"
#include "allocator/core/blocks/rounding.hpp"

namespace caulk::core {

// What a stream is called, by the driver and in traces.
struct StreamName {
  Stream handle;
  // 0 for the legacy stream. Unlike a handle, a number is never reused.
  std::uint64_t number = 0;
};

// How an arena's blocks may be cut. Its backing sets this, so the fast path never calls one.
struct SplitRules {
  // A smaller rest stays with the block.
  std::size_t min_remainder = kAlignment;
  // Blocks of this size or more are kept whole, for requests that nearly fill them.
  std::size_t max_split_size = kUnlimited;
  // What every page's size and address are multiples of: a power of two. 0 where memory comes in
  // whole spans.
  std::size_t page_unit = 0;
  // The arena's spans come whole, but are mapped, and end in host memory.
  bool is_overflow = false;

  bool has_pages() const { return page_unit != 0; }
  // To the driver, and so to IPC and network cards, this memory is pages.
  bool is_mapped() const { return has_pages() || is_overflow; }

  // A quarter may be wasted, but no less than the driver's unit and no more than a shared segment.
  static constexpr bool nearly_fills(std::size_t size, std::size_t block) {
    return block - size <= std::clamp(size / 4, 2 * kMiB, 20 * kMiB);
  }
  bool accepts(std::size_t size, const Block& block) const {
    return block.size < max_split_size || nearly_fills(size, block.size);
  }
  bool splits(std::size_t size, const Block& block) const {
    return block.size - size >= min_remainder && block.size < max_split_size;
  }
};

struct Arena {
  Arena(PoolId pool, const StreamName& stream, Band sizes, const SplitRules& split_rules)
      : pool_id(pool), stream_name(stream), band(sizes), rules(split_rules) {}

  // The block that a request of `size` should take, or null.
  Block* find(std::size_t size) const {
    Block* const block = best_fit(size);
    return block != nullptr && rules.accepts(size, *block) ? block : nullptr;
  }

  Block* best_fit(std::size_t size) const {
    Block* const block = enclosed.best_fit(size);
    return block != nullptr ? block : open_ended.best_fit(size);
  }

  // The free blocks that are large enough to hold a whole page or segment.
  std::vector<Block*> roomy_free_blocks() const {
    constexpr std::size_t kSmallestPage = 2 * kMiB;
    std::vector<Block*> blocks = enclosed.largest(kUnlimited, kSmallestPage);
    for (Block* const block : open_ended.largest(kUnlimited, kSmallestPage))
      blocks.push_back(block);
    return blocks;
  }

  // Null unless `address` is one of this arena's, and vacant.
  Block* vacant_block_at(Address address) const {
    const auto above = vacant.upper_bound(address);
    if (above == vacant.begin()) return nullptr;
    Block* const block = std::prev(above)->second;
    return address < block->end() ? block : nullptr;
  }

  FreeIndex& index_of(const Block& block) { return block.is_open_ended ? open_ended : enclosed; }

  const PoolId pool_id;
  const StreamName& stream_name;
  const Band band;
  const SplitRules rules;
  // The addresses in its spans.
  std::size_t span_bytes = 0;
  FreeIndex enclosed;
  // Free blocks that could grow into the vacant addresses above them. They are used last: a block
  // that outlives its neighbours there would cut off all the free memory below it.
  FreeIndex open_ended;
  // The vacant blocks, by address, and by size and address.
  absl::btree_map<Address, Block*> vacant;
  absl::btree_map<std::pair<std::size_t, Address>, Block*> vacant_by_size;
};

}  // namespace caulk::core
