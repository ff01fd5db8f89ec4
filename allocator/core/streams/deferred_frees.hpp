// Holds back a freed block until the other streams that used it are done with it.
#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <utility>

#include "absl/container/btree_map.h"
#include "absl/container/flat_hash_map.h"
#include "absl/container/inlined_vector.h"
#include "allocator/core/accounts/ledger.hpp"
#include "allocator/core/blocks/heap.hpp"
#include "allocator/core/streams/fences.hpp"

namespace caulk::core {

class DeferredFrees {
 public:
  using Streams = absl::InlinedVector<StreamState*, 2>;

  DeferredFrees(Device& device, Heap& heap, Ledger& ledger, Fences& fences)
      : device_(device), heap_(heap), ledger_(ledger), fences_(fences) {}

  // Notes that a live block is used on `stream`, which is not its arena's.
  void share(Block& block, StreamState& stream);
  bool is_shared(const Block& block) const { return sharers_.contains(&block); }
  // Takes a shared block that has just been freed. A driver error only delays its return.
  void defer(Block& block);

  // Recycles the blocks whose streams have finished.
  void collect();
  // Waits for every stream that is not capturing, then collects. False if nothing was pending.
  bool wait_and_collect();

  Streams streams_sharing(const Block& block) const;
  void verify() const;

 private:
  // A stream's state, and the number that it had then.
  using Sharer = std::pair<StreamState*, std::uint64_t>;

  struct Queue {
    StreamState* stream = nullptr;
    // In the order of their frees.
    std::deque<Block*> blocks;
  };

  bool place_fence(Queue& queue);
  void recycle_finished(Queue& queue);
  void recycle(Block& block);

  Device& device_;
  Heap& heap_;
  Ledger& ledger_;
  Fences& fences_;
  absl::flat_hash_map<const Block*, absl::InlinedVector<Sharer, 2>> sharers_;
  // By slot, so that blocks come back in the same order in every run.
  absl::btree_map<std::size_t, Queue> queues_;
};

}  // namespace caulk::core
