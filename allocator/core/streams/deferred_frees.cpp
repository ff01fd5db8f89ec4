#include "allocator/core/streams/deferred_frees.hpp"

#include <algorithm>
#include <map>

#include "caulk/error.hpp"

namespace caulk::core {
namespace {

// A stream that is not kept may be gone by the free. So the next miss places a fence for the whole
// device instead: a free could come in the middle of any capture, but a miss seldom does.
bool is_fenced_with_all(const StreamState& stream) {
  return !stream.is_kept && stream.is_covered_by_all;
}

// Where neither is possible, the block waits for the stream's next miss, or for a full card.
bool is_fenced_at_free(const StreamState& stream) {
  return stream.is_kept || !(stream.is_covered_by_all || stream.has_borrowed);
}

}  // namespace

void DeferredFrees::share(Block& block, StreamState& stream) {
  auto& streams = sharers_[&block];
  const Sharer sharer{&stream, stream.number};
  if (std::ranges::count(streams, sharer) == 0) streams.push_back(sharer);
  block.needs_care = true;
  if (stream.is_kept) return;
  try {
    const DeviceScope scope(device_);
    const Fences::Visit visit(fences_, stream);
    stream.is_covered_by_all = device_.is_covered_by_all(stream.handle);
  } catch (const DriverError&) {
    // The work is already queued, so this must not fail. Nearly every stream is covered.
    stream.is_covered_by_all = true;
    stream.is_in_doubt = true;
  }
}

void DeferredFrees::defer(Block& block) {
  const Streams streams = streams_sharing(block);
  sharers_.erase(&block);
  for (StreamState* stream : streams) {
    Queue& queue = queues_[stream->slot];
    queue.stream = stream;
    queue.blocks.push_back(&block);
    ++block.awaited_streams;
  }
  ledger_.enter_pending_free(block);
  if (streams.empty()) return recycle(block);

  try {
    const DeviceScope scope(device_);
    for (StreamState* stream : streams) {
      if (!is_fenced_at_free(*stream)) continue;
      const Fences::Visit visit(fences_, *stream);
      fences_.place_on_visited(*stream, block.freed_at);
    }
  } catch (const DriverError&) {
    // The free itself has succeeded. A later miss makes up for any missing fence, and reports the
    // error if it lasts.
    return;
  }
}

void DeferredFrees::collect() {
  for (auto entry = queues_.begin(); entry != queues_.end();) {
    Queue& queue = entry->second;
    place_fence(queue);
    fences_.poll(*queue.stream);
    recycle_finished(queue);
    entry = queue.blocks.empty() ? queues_.erase(entry) : std::next(entry);
  }
}

bool DeferredFrees::wait_and_collect() {
  if (queues_.empty()) return false;
  for (auto& [slot, queue] : queues_) {
    if (place_fence(queue)) fences_.wait(*queue.stream, queue.blocks.back()->freed_at);
  }
  collect();
  return true;
}

// Whether a fence now follows all of the queue's frees.
bool DeferredFrees::place_fence(Queue& queue) {
  const Tick latest = queue.blocks.back()->freed_at;
  if (is_fenced_with_all(*queue.stream)) fences_.place_on_all(*queue.stream, latest);
  return queue.stream->has_fence_after(latest) || fences_.place(*queue.stream, latest);
}

void DeferredFrees::recycle_finished(Queue& queue) {
  while (!queue.blocks.empty() && queue.stream->has_finished(queue.blocks.front()->freed_at)) {
    Block* const block = queue.blocks.front();
    queue.blocks.pop_front();
    if (--block->awaited_streams == 0) recycle(*block);
  }
}

void DeferredFrees::recycle(Block& block) {
  ledger_.enter_finished_free(block);
  heap_.recycle(&block);
  ledger_.update_stranded_peak();
}

// A state passes to a new stream only once the old one has finished.
DeferredFrees::Streams DeferredFrees::streams_sharing(const Block& block) const {
  Streams streams;
  if (!is_shared(block)) return streams;
  for (const auto& [stream, number] : sharers_.at(&block)) {
    if (stream->number == number) streams.push_back(stream);
  }
  return streams;
}

void DeferredFrees::verify() const {
  for (const auto& [block, streams] : sharers_) {
    CAULK_VERIFY(block->state == BlockState::kLive && block->needs_care && !streams.empty());
  }
  std::map<const Block*, std::uint32_t> awaited;
  for (const auto& [slot, queue] : queues_) {
    CAULK_VERIFY(queue.stream->slot == slot && !queue.blocks.empty());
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
