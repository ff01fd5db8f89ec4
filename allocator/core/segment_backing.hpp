// backing=segments: each span is one cuMemAlloc, and goes back only when all of it is idle.
#pragma once

#include <cstddef>
#include <memory>
#include <vector>

#include "allocator/core/backing.hpp"
#include "allocator/core/parts.hpp"
#include "caulk/allocator.hpp"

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

  static std::size_t preferred_segment_size(std::size_t size, const Options& options);

  // A segment from a pool's source, which the caller asks and repays outside the lock.
  struct Loan {
    std::shared_ptr<SegmentSource> source;
    Extent extent;
    Stream stream;
  };
  Block* adopt(Arena& arena, Address address, std::size_t size);
  std::vector<Loan> end_idle_loans();

 private:
  Block* add_segment(Arena& arena, std::size_t size);
  void collect_garbage(const Arena& arena, std::size_t size);
  // Whole idle segments that no pinned pool holds, longest idle first.
  std::vector<Block*> releasable_segments(bool on_loan = false) const;
  void forget(Block* segment);
  void release(const std::vector<Block*>& segments);

  Parts& parts_;
};

}  // namespace caulk::core
