#include "allocator/core/streams/deferred_frees.hpp"

#include <algorithm>
#include <map>

#include "caulk/error.hpp"

namespace caulk::core {

void DeferredFrees::share(Block& block, StreamState& stream) {
  auto& streams = sharers_[&block];
  if (std::find(streams.begin(), streams.end(), &stream) == streams.end()) {
    streams.push_back(&stream);
  }
  block.is_shared = true;
}

void DeferredFrees::defer(Block& block) {
  const auto streams = sharers_.extract(&block).mapped();
  block.is_shared = false;
  for (StreamState* stream : streams) {
    Queue& queue = queues_[stream->slot];
    queue.stream = stream;
    queue.blocks.push_back(&block);
    ++block.awaited_streams;
  }
  ledger_.enter_pending_free(block);

  try {
    const DeviceScope scope(device_);
    for (StreamState* stream : streams) fences_.place(*stream, block.freed_at);
  } catch (const DriverError&) {
    // The free itself has succeeded. `collect` places any missing fence, and reports the error if
    // it lasts.
    return;
  }
}

void DeferredFrees::collect() {
  for (auto entry = queues_.begin(); entry != queues_.end();) {
    Queue& queue = entry->second;
    fences_.place(*queue.stream, queue.blocks.back()->freed_at);
    fences_.poll(*queue.stream);
    recycle_finished(queue);
    entry = queue.blocks.empty() ? queues_.erase(entry) : std::next(entry);
  }
}

bool DeferredFrees::wait_and_collect() {
  if (queues_.empty()) return false;
  for (auto& [slot, queue] : queues_) {
    const Tick latest = queue.blocks.back()->freed_at;
    if (fences_.place(*queue.stream, latest)) fences_.wait(*queue.stream, latest);
  }
  collect();
  return true;
}

void DeferredFrees::recycle_finished(Queue& queue) {
  while (!queue.blocks.empty() && queue.stream->has_finished(queue.blocks.front()->freed_at)) {
    Block* const block = queue.blocks.front();
    queue.blocks.pop_front();
    if (--block->awaited_streams > 0) continue;
    ledger_.enter_finished_free(*block);
    heap_.recycle(block);
    ledger_.update_stranded_peak();
  }
}

std::span<StreamState* const> DeferredFrees::streams_sharing(const Block& block) const {
  if (!block.is_shared) return {};
  const auto& streams = sharers_.at(&block);
  return {streams.data(), streams.size()};
}

void DeferredFrees::verify() const {
  for (const auto& [block, streams] : sharers_) {
    CAULK_VERIFY(block->state == BlockState::kLive && block->is_shared && !streams.empty());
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
