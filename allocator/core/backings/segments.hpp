// backing=segments: each span is one cuMemAlloc, and goes back only when all of it is idle.
#pragma once

#include <cstddef>
#include <vector>

#include "allocator/core/accounts/budget.hpp"
#include "allocator/core/backings/segmented.hpp"
#include "allocator/core/streams/fences.hpp"

namespace caulk::core {

class SegmentBacking final : public SegmentedBacking {
 public:
  SegmentBacking(Device& device, Heap& heap, Ledger& ledger, const Budget& budget,
                 std::size_t max_split_size)
      : SegmentedBacking(heap, ledger, max_split_size), device_(device), budget_(budget) {}

  Block* grow(PoolArena& arena, std::size_t size, Fencer* fencer) override;
  Block* reuse_idle(PoolArena& arena, std::size_t size, Fencer& fencer) override;
  bool release_some(std::size_t size, Fencer& fencer) override;
  bool release_idle(Sweep sweep, Fencer& fencer) override;
  void release_all() override;

 private:
  Block* add_segment(PoolArena& arena, std::size_t size);
  void collect_garbage(std::size_t size, Fencer& fencer);
  void release(const std::vector<Block*>& segments, Fencer& fencer);

  Device& device_;
  const Budget& budget_;
};

}  // namespace caulk::core
