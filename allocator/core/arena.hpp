// The memory that one pool keeps for one stream and one band of sizes.
#pragma once

#include <algorithm>
#include <cstddef>

#include "allocator/core/block.hpp"
#include "allocator/core/free_index.hpp"
#include "allocator/core/rounding.hpp"

namespace caulk::core {

struct Pool;
struct StreamState;

// How an arena's blocks may be cut. Its backing sets this, so the fast path never calls one.
struct SplitRules {
  // A smaller rest stays with the block.
  std::size_t min_remainder = kAlignment;
  // Blocks of this size or more are kept whole, for requests that nearly fill them.
  std::size_t max_split_size = kUnlimited;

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
  Arena(Pool& owner, StreamState& home, Band sizes, const SplitRules& split_rules)
      : pool(owner), stream(home), band(sizes), rules(split_rules) {}

  // The block that a request of `size` should take, or null.
  Block* find(std::size_t size) const {
    Block* const block = free.best_fit(size);
    return block != nullptr && rules.accepts(size, *block) ? block : nullptr;
  }

  Pool& pool;
  StreamState& stream;
  const Band band;
  const SplitRules rules;
  std::size_t span_count = 0;
  FreeIndex free;
};

}  // namespace caulk::core
