#include "allocator/core/streams/deferred_frees.hpp"

#include <algorithm>
#include <map>

#include "caulk/error.hpp"

namespace caulk::core {
namespace {

std::size_t slot_of(const StreamState* stream) {
  return stream != nullptr ? stream->slot : kUnlimited;
}

}  // namespace

// A foreign handle is asked about each time, since it may have gone to a stream of another GPU.
void DeferredFrees::share(Block& block, StreamState& stream) {
  Proof proof = Proof::kHandle;
  if (stream.kind == StreamKind::kForeign &&
      device_.owner_of(stream.handle) == StreamOwner::kThisContext)
    proof = device_.can_record_all() ? Proof::kDevice : Proof::kHandleAtFree;
  add_sharer(block, {&stream, stream.number, proof});
}

// The program does not know of the loan, so it need not keep the stream until the free.
void DeferredFrees::lend(Block& block, StreamState& borrower) {
  add_sharer(block, {&borrower, borrower.number,
                     borrower.kind == StreamKind::kKept ? Proof::kHandle : Proof::kDevice});
}

void DeferredFrees::add_sharer(Block& block, const Sharer& sharer) {
  auto& sharers = sharers_[&block];
  if (std::ranges::count(sharers, sharer) == 0) sharers.push_back(sharer);
  block.has_slow_free = true;
}

bool DeferredFrees::defer(Block& block) {
  const auto shared = sharers_.find(&block);
  if (shared == sharers_.end()) return false;
  ledger_.enter_pending_free(block);
  for (const Sharer& sharer : shared->second) {
    if (!sharer.is_current()) continue;
    StreamState* const awaited = fence_at_free(sharer, block.freed_at);
    Queue& queue = queues_[slot_of(awaited)];
    queue.stream = awaited;
    queue.blocks.push_back(&block);
    ++block.awaited_streams;
  }
  sharers_.erase(shared);
  if (block.awaited_streams == 0) recycle(block);
  return true;
}

// Returns the stream whose fence the block is to wait for, or null for the whole device. The fence
// for that is left to the next miss: it breaks any capture, and a free may come in an unseen one.
StreamState* DeferredFrees::fence_at_free(const Sharer& sharer, Tick freed_at) {
  const Proof proof = sharer.proof;
  if (proof == Proof::kDevice) return nullptr;
  try {
    const DeviceScope scope(device_);
    if (fences_.place_on_handle(*sharer.stream, freed_at)) return sharer.stream;
  } catch (const DriverError&) {
    // The free itself has succeeded. A later miss makes up for the fence, and reports the error if
    // it lasts.
  }
  return proof == Proof::kHandle ? sharer.stream : nullptr;
}

void DeferredFrees::collect(Fencer* fencer) {
  for (auto& [slot, queue] : queues_) {
    if (queue.blocks.empty()) continue;
    place_fence(queue, fencer);
    fences_.poll(progress_of(queue));
    recycle_finished(queue);
  }
}

bool DeferredFrees::wait_and_collect(Fencer& fencer) {
  if (ledger_.pending().blocks == 0) return false;
  for (auto& [slot, queue] : queues_) {
    if (queue.blocks.empty()) continue;
    if (place_fence(queue, &fencer)) {
      fencer.wait(progress_of(queue), queue.blocks.back()->freed_at);
    } else if (queue.stream == nullptr) {
      fencer.wait_for_device();
    }
  }
  collect(&fencer);
  return true;
}

Progress& DeferredFrees::progress_of(const Queue& queue) {
  return queue.stream != nullptr ? queue.stream->progress : fences_.whole_device();
}

// Whether a fence now follows all of the queue's frees.
bool DeferredFrees::place_fence(const Queue& queue, Fencer* fencer) {
  const Tick latest = queue.blocks.back()->freed_at;
  if (queue.stream != nullptr) return fences_.place_on_handle(*queue.stream, latest);
  return fencer != nullptr && fencer->place_on_device(latest);
}

void DeferredFrees::recycle_finished(Queue& queue) {
  const Progress& progress = progress_of(queue);
  while (!queue.blocks.empty() && progress.has_finished(queue.blocks.front()->freed_at)) {
    Block* const block = queue.blocks.front();
    queue.blocks.pop_front();
    if (--block->awaited_streams == 0) recycle(*block);
  }
}

void DeferredFrees::recycle(Block& block) {
  ledger_.enter_finished_free(block);
  heap_.recycle(&block);
}

DeferredFrees::Streams DeferredFrees::streams_sharing(const Block& block) const {
  Streams streams;
  if (!sharers_.contains(&block)) return streams;
  for (const Sharer& sharer : sharers_.at(&block)) {
    if (sharer.is_current()) streams.push_back(sharer.stream);
  }
  return streams;
}

void DeferredFrees::verify() const {
  for (const auto& [block, streams] : sharers_) {
    CAULK_VERIFY(block->state == BlockState::kLive && block->has_slow_free && !streams.empty());
  }
  std::map<const Block*, std::uint32_t> awaited;
  for (const auto& [slot, queue] : queues_) {
    CAULK_VERIFY(slot_of(queue.stream) == slot);
    for (const Block* block : queue.blocks) ++awaited[block];
  }
  std::size_t pending = 0;
  for (const auto& [block, streams] : awaited) {
    CAULK_VERIFY(block->state == BlockState::kPending && block->awaited_streams == streams);
    pending += block->size;
  }
  CAULK_VERIFY(pending == ledger_.pending().bytes);
}

}  // namespace caulk::core
