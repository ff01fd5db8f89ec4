// The part of Engine that describes requests and the present state to a history sink.
#include <string>
#include <utility>

#include "allocator/core/engine.hpp"

namespace caulk::core {

void Engine::record_request(Action action, Address address, std::size_t request, const Arena& arena,
                            std::size_t room) const {
  parts_.recorder.record({.action = action,
                          .address = address,
                          .size = request,
                          .stream = arena.stream.number,
                          .pool = arena.pool.id,
                          .room = room});
}

void Engine::record_to(std::shared_ptr<HistorySink> sink) {
  // Declared before the lock, so that the old sink is destroyed after the lock is dropped.
  std::shared_ptr<HistorySink> previous;
  const Lock lock(mutex_);
  MemoryInfo card;
  if (sink != nullptr) {
    const DeviceScope scope(*device_);
    card = device_->memory_info();
  }
  previous = parts_.recorder.exchange_sink(std::move(sink));
  if (parts_.recorder.is_on()) record_present_state(card);
}

void Engine::record_present_state(const MemoryInfo& card) const {
  const Recorder& recorder = parts_.recorder;
  const std::string options = options_.to_string();
  recorder.record({.action = Action::kStart,
                   .size = card.total,
                   .room = parts_.heap.stats().reserved.current + card.free,
                   .options = options});

  for (const auto& [id, pool] : pools_.all()) {
    if (id == PoolId::kDefault) continue;
    recorder.record({.action = Action::kCreatePool, .pool = id, .pool_kind = pool.kind});
  }

  std::vector<const Block*> held;
  for (const auto& [address, first] : parts_.heap.spans()) {
    for (const Block* block = first; block != nullptr; block = block->next) {
      if (block->state != BlockState::kLive && block->state != BlockState::kPending) continue;
      record_request(Action::kLive, block->address, block->requested, *block->arena);
      held.push_back(block);
    }
  }
  for (const Block* block : held) {
    if (block->state == BlockState::kPending) recorder.record(Action::kFreePending, *block);
    for (const StreamState* stream : parts_.deferred.streams_sharing(*block)) {
      recorder.record(
          {.action = Action::kRecordStream, .address = block->address, .stream = stream->number});
    }
  }

  for (const auto& [id, pool] : pools_.all()) {
    if (pool.released) recorder.record({.action = Action::kReleasePool, .pool = id});
    if (pool.kind == PoolKind::kGraph && pools_.has_scope(pool)) {
      recorder.record({.action = Action::kBeginCapture, .pool = id});
    }
  }
}

}  // namespace caulk::core
