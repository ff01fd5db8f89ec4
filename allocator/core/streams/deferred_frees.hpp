// Holds back a freed block until the other streams that used it are done with it.
#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <map>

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

  // The program says that a live block is used on `stream`, which is not its arena's.
  void share(Block& block, StreamState& stream);
  // The allocator has given `borrower` a block of another stream's arena.
  void lend(Block& block, StreamState& borrower);
  // Takes a block that has just been freed, or gives false if it is not shared. A driver error only
  // delays its return.
  bool defer(Block& block);

  // Recycles the blocks whose streams have finished. `fencer` is null during a capture.
  void collect(Fencer* fencer);
  // Waits for every stream that is not capturing, then collects. False if nothing was pending.
  bool wait_and_collect(Fencer& fencer);

  Streams streams_sharing(const Block& block) const;
  void verify() const;

 private:
  // What a shared block is to wait for, once it is freed.
  enum class Proof : std::uint8_t {
    // The progress of the whole device, since the stream may be gone by then.
    kDevice,
    // A fence on the stream if the free can place one, and otherwise the whole device. It is for an
    // old driver, where the device's progress is known only by a wait.
    kHandleAtFree,
    // A fence on the stream, at the free or as soon after as can be. It is for a kept stream,
    // and for another context's.
    kHandle,
  };

  struct Sharer {
    StreamState* stream = nullptr;
    // The state's number at the time. It passes to a new stream only once the old one has finished.
    std::uint64_t number = 0;
    Proof proof = Proof::kDevice;

    bool is_current() const { return stream->number == number; }
    bool operator==(const Sharer&) const = default;
  };

  struct Queue {
    // Null for the whole device.
    StreamState* stream = nullptr;
    // In the order of their frees.
    std::deque<Block*> blocks;
  };

  void add_sharer(Block& block, const Sharer& sharer);
  StreamState* fence_at_free(const Sharer& sharer, Tick freed_at);
  Progress& progress_of(const Queue& queue);
  bool place_fence(const Queue& queue, Fencer* fencer);
  void recycle_finished(Queue& queue);
  void recycle(Block& block);

  Device& device_;
  Heap& heap_;
  Ledger& ledger_;
  Fences& fences_;
  absl::flat_hash_map<const Block*, absl::InlinedVector<Sharer, 2>> sharers_;
  // By the stream's slot, so that blocks come back in the same order in every run. An empty one
  // stays, since it takes the host's heap to make another.
  std::map<std::size_t, Queue> queues_;
};

}  // namespace caulk::core
