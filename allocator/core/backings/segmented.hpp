// What backings have in common whose memory comes in whole segments, each of which is one span.
#pragma once

#include <cstddef>
#include <vector>

#include "allocator/core/accounts/ledger.hpp"
#include "allocator/core/blocks/heap.hpp"
#include "allocator/core/pools/pool.hpp"

namespace caulk::core {

class SegmentedBacking : public Backing {
 public:
  SplitRules rules_for(Band band) const final;

 protected:
  // The driver hands out memory in these units whatever is asked for.
  static constexpr std::size_t kSegmentUnit = 2 * kMiB;

  SegmentedBacking(Heap& heap, Ledger& ledger, std::size_t max_split_size)
      : heap_(heap), ledger_(ledger), max_split_size_(max_split_size) {}

  std::size_t preferred_segment_size(std::size_t size) const;
  Block* adopt(PoolArena& arena, const Extent& segment);
  void forget(Block* segment);
  // This backing's wholly idle segments that no pool holds on to, longest idle first.
  std::vector<Block*> releasable_segments() const;
  bool owns(const Block& block) const { return &arena_of(block).backing == this; }

  Heap& heap_;
  Ledger& ledger_;

 private:
  const std::size_t max_split_size_;
};

}  // namespace caulk::core
