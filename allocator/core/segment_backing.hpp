// backing=segments: each span is one cuMemAlloc, and goes back only when all of it is idle.
#pragma once

#include <cstddef>
#include <vector>

#include "allocator/core/backing.hpp"
#include "allocator/core/parts.hpp"

namespace caulk::core {

class SegmentBacking final : public Backing {
 public:
  explicit SegmentBacking(Parts& parts) : parts_(parts) {}

  SplitRules rules_for(Band band) const override;
  Block* grow(Arena& arena, std::size_t size) override;
  Block* reuse_idle(Arena& arena, std::size_t size) override;
  bool release_some(std::size_t size) override;
  bool release_idle() override;
  void release_all() override;

 private:
  std::size_t preferred_segment_size(std::size_t size) const;
  Block* add_segment(Arena& arena, std::size_t size);
  void collect_garbage(const Arena& arena, std::size_t size);
  // Whole idle segments that no pinned pool holds, longest idle first.
  std::vector<Block*> releasable_segments() const;
  void release(const std::vector<Block*>& segments);

  Parts& parts_;
};

}  // namespace caulk::core
