// Finds the block that an address lies in, without costing the fast path anything.
//
// Blocks are only a linked list, so the search walks from a block at or below the address. It
// leaves signposts on its way, and the next search starts from the nearest one. Splits and merges
// never update a signpost: a search checks it before trusting it. So each stretch of blocks is
// walked once, and after that a search takes logarithmic time.
#pragma once

#include <cstddef>
#include <map>

#include "allocator/core/blocks/block.hpp"

namespace caulk::core {

class Signposts {
 public:
  // `address` lies in the span that begins with `first`. The heap has at most `blocks` blocks.
  Block* find(Address address, Block* first, std::size_t blocks) {
    // Signposts that no search passes again would otherwise pile up.
    if (posts_.size() > kMostStalePerUseful * (blocks / kSpacing + 1)) posts_.clear();
    Block* block = nearest_below(address, first);
    for (std::size_t walked = 1; block->end() <= address; ++walked) {
      block = block->next;
      if (walked % kSpacing == 0) posts_[block->address] = block;
    }
    return block;
  }

 private:
  // Walking this many blocks costs about as much as one search of the map.
  static constexpr std::size_t kSpacing = 32;
  // Arbitrary. Any constant keeps both the memory and the cost of starting again in proportion.
  static constexpr std::size_t kMostStalePerUseful = 4;

  Block* nearest_below(Address address, Block* first) {
    for (auto post = posts_.upper_bound(address); post != posts_.begin();
         post = posts_.erase(post)) {
      const auto [place, block] = *--post;
      if (place <= first->address) break;
      // BlockStore never frees a node, and gives a spare one a size of 0.
      if (block->size != 0 && block->address == place) return block;
    }
    return first;
  }

  std::map<Address, Block*> posts_;
};

}  // namespace caulk::core
