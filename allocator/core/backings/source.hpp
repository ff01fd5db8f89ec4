// The backing of pools whose segments are lent by the program's own SegmentSource.
//
// A source may need Python's lock, which comes before the allocator's. So this class only says what
// to ask for and what to give back, and its caller does both unlocked.
#pragma once

#include <cstddef>
#include <map>
#include <memory>
#include <optional>
#include <vector>

#include "allocator/core/backings/segmented.hpp"
#include "allocator/core/pools/pool_table.hpp"
#include "allocator/core/streams/fences.hpp"
#include "caulk/allocator.hpp"

namespace caulk::core {

struct Loan {
  std::shared_ptr<SegmentSource> source;
  PoolId pool{};
  Stream stream;
  std::size_t size = 0;
  // Null until the source has granted it.
  void* pointer = nullptr;

  bool ask() { return (pointer = source->allocate(size, stream)) != nullptr; }
  void repay() const { source->free(pointer, size, stream); }
};

class SourceBacking final : public SegmentedBacking {
 public:
  using Sources = std::vector<std::shared_ptr<SegmentSource>>;

  SourceBacking(Heap& heap, Ledger& ledger, std::size_t max_split_size)
      : SegmentedBacking(heap, ledger, max_split_size) {}

  // It grows only through `accept`.
  Block* grow(PoolArena& /*arena*/, std::size_t /*size*/, Fencer* /*fencer*/) override {
    return nullptr;
  }
  // It may call the sources, since the engine is destroyed unlocked.
  void release_all() override;

  void attach(PoolId pool, std::shared_ptr<SegmentSource> source);
  bool has_sources() const { return !sources_.empty(); }
  bool has_idle_loans() const { return has_sources() && !releasable_segments().empty(); }

  // What to ask for, to serve a block of `size`; `nullopt` if the arena's pool has no source.
  std::optional<Loan> loan_for(const PoolArena& arena, std::size_t size) const;
  // Returns the new segment.
  Block* accept(const Loan& granted, PoolArena& arena);
  // Takes the idle segments of released pools out of the heap. The caller must repay them.
  std::vector<Loan> end_idle_loans(Fencer& fencer);
  // Hands over the sources whose pools are gone, so that none is destroyed under the lock.
  Sources detach_unused(const PoolTable& pools);

 private:
  Loan loan_of(const Block& first, const Extent& segment) const;

  std::map<PoolId, std::shared_ptr<SegmentSource>> sources_;
};

}  // namespace caulk::core
