// backing=segments: each span is one cuMemAlloc, and goes back only when all of it is idle.
#pragma once

#include <cstddef>
#include <vector>

#include "allocator/core/accounts/budget.hpp"
#include "allocator/core/backings/segmented.hpp"
#include "allocator/core/streams/fences.hpp"
#include "allocator/core/streams/stream_table.hpp"

namespace caulk::core {

class SegmentBacking final : public SegmentedBacking {
 public:
  SegmentBacking(Device& device, Heap& heap, Ledger& ledger, const Budget& budget, Fences& fences,
                 StreamTable& streams, std::size_t max_split_size)
      : SegmentedBacking(heap, ledger, max_split_size),
        device_(device),
        budget_(budget),
        fences_(fences),
        streams_(streams) {}

  Block* grow(PoolArena& arena, std::size_t size) override;
  Block* reuse_idle(PoolArena& arena, std::size_t size) override;
  bool release_some(std::size_t size) override;
  bool release_idle(Sweep sweep) override;
  void release_all() override;

 private:
  Block* add_segment(PoolArena& arena, std::size_t size);
  void collect_garbage(const PoolArena& arena, std::size_t size);
  void release(const std::vector<Block*>& segments);

  Device& device_;
  const Budget& budget_;
  Fences& fences_;
  StreamTable& streams_;
};

}  // namespace caulk::core
