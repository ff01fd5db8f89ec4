// The part of Engine that describes the present state, and changes nothing.
#include <algorithm>
#include <map>
#include <string>
#include <utility>

#include "allocator/core/engine.hpp"

namespace caulk::core {
namespace {

template <typename Visitor>
void for_each_block(const Heap& heap, Visitor visit) {
  for (const auto& [address, first] : heap.spans()) {
    for (const Block* block = first; block != nullptr; block = block->next) visit(*block);
  }
}

bool is_held(const Block& block) { return !is_free(&block) && !is_vacant(&block); }

Use use_of(const Block& block) {
  if (block.state == BlockState::kLive) return Use::kLive;
  return block.state == BlockState::kPending ? Use::kPending : Use::kIdle;
}

}  // namespace

void Engine::record_to(Recorder::Role role, std::shared_ptr<HistorySink> sink) {
  // Declared before the lock, so that the old sink is destroyed after the lock is dropped.
  std::shared_ptr<HistorySink> previous;
  const Lock lock(mutex_);
  if (sink != nullptr) {
    Recorder newcomer(device_->ordinal());
    newcomer.exchange_sink(role, sink);
    record_present_state(newcomer);
  }
  previous = parts_.recorder.exchange_sink(role, std::move(sink));
}

// A replay has its own card, so whatever follows from this one's size is spelled out.
Options Engine::options_in_effect() const {
  const BackingInfo backing = supply_.describe();
  Options options = options_;
  options.backing = backing.kind;
  options.page_size = backing.page_size;
  options.limit = {.bytes = std::max(parts_.budget.limit(), 2 * kMiB)};
  options.headroom = {.bytes = parts_.budget.headroom()};
  return options;
}

void Engine::record_present_state(const Recorder& recorder) const {
  const DeviceScope scope(*device_);
  const MemoryInfo card = device_->memory_info();
  const std::string options = options_in_effect().to_string();
  recorder.record({.action = Action::kStart,
                   .size = card.total,
                   .room = parts_.heap.stats().reserved.current + card.free,
                   .options = options});

  for (const auto& [id, pool] : pools_.all()) {
    if (id == PoolId::kDefault) continue;
    recorder.record({.action = Action::kCreatePool, .pool = id, .pool_kind = pool.kind});
  }
  // A pointer, because the lock analysis does not see into the lambda, and follows references.
  const DeferredFrees* const deferred = &parts_.deferred;
  for_each_block(parts_.heap, [&](const Block& block) {
    if (!is_held(block)) return;
    recorder.record(Action::kLive, block);
    if (block.state == BlockState::kPending) recorder.record(Action::kFreePending, block);
    for (const StreamState* stream : deferred->streams_sharing(block)) {
      recorder.record(
          {.action = Action::kRecordStream, .address = block.address, .stream = stream->number});
    }
  });
  for (const auto& [id, pool] : pools_.all()) {
    if (pool.released) recorder.record({.action = Action::kReleasePool, .pool = id});
    if (pools_.is_capturing(pool)) recorder.record({.action = Action::kBeginCapture, .pool = id});
  }
}

void Engine::inspect(const Inspector& inspector) const {
  const Lock lock(mutex_);
  std::vector<Region> regions;
  for_each_block(parts_.heap, [&](const Block& block) {
    if (is_vacant(&block)) return;
    const Arena& arena = *block.arena;
    if (block.prev == nullptr || is_vacant(block.prev)) {
      regions.push_back({.extent = {block.address, block.address},
                         .stream = arena.stream.handle,
                         .pool = arena.pool.id,
                         .is_small = arena.band == Band::kSmall,
                         .is_pages = arena.rules.page_size != 0});
    }
    regions.back().extent.end = block.end();
    regions.back().blocks.push_back(
        {{block.address, block.end()}, use_of(block), is_held(block) ? block.requested : 0});
  });
  inspector(regions);
}

std::optional<Region> Engine::region_of(Address address) const {
  const Lock lock(mutex_);
  const Block* const block = parts_.heap.block_containing(address);
  if (block == nullptr || is_vacant(block)) return std::nullopt;
  const Block* first = block;
  const Block* last = block;
  while (first->prev != nullptr && !is_vacant(first->prev)) first = first->prev;
  while (last->next != nullptr && !is_vacant(last->next)) last = last->next;
  const Arena& arena = *block->arena;
  return Region{{first->address, last->end()},
                arena.stream.handle,
                arena.pool.id,
                arena.band == Band::kSmall,
                arena.rules.page_size != 0};
}

std::size_t Engine::pinned_idle() const {
  std::size_t bytes = 0;
  for (const auto& [address, first] : parts_.heap.spans()) {
    if (!first->arena->pool.is_pinned()) continue;
    for (const Block* block = first; block != nullptr; block = block->next) {
      if (is_free(block)) bytes += block->size - block->arena->rules.stranded_in(*block);
    }
  }
  return bytes;
}

std::size_t Engine::available() const {
  const Lock lock(mutex_);
  const DeviceScope scope(*device_);
  const Stats& stats = parts_.heap.stats();
  const std::size_t held =
      stats.allocated.current + stats.pending.current + stats.split_idle.current + pinned_idle();
  return parts_.budget.room() + stats.reserved.current - held;
}

Shortage Engine::shortage_for(std::size_t request, const Arena& arena) {
  constexpr std::size_t kHoldersShown = 3;
  std::map<std::size_t, std::size_t> counts;
  for_each_block(parts_.heap, [&](const Block& block) {
    if (block.state == BlockState::kLive) ++counts[block.size];
  });
  std::vector<Holder> holders;
  holders.reserve(counts.size());
  for (const auto& [size, count] : counts) holders.push_back({size, count});
  std::ranges::stable_sort(holders, std::greater(),
                           [](const Holder& each) { return each.size * each.count; });
  holders.resize(std::min(holders.size(), kHoldersShown));

  const MemoryInfo card = device_->memory_info();
  const Stats& stats = parts_.heap.stats();
  return {.device = device_->ordinal(),
          .request = request,
          .allocated = stats.allocated.current,
          .reserved = stats.reserved.current,
          .split_idle = stats.split_idle.current,
          .pinned_idle = pinned_idle(),
          .device_free = card.free,
          .device_total = card.total,
          .limit = parts_.budget.limit(),
          .headroom = parts_.budget.headroom(),
          .during_capture = parts_.fences.is_capturing(arena.stream),
          .holders = std::move(holders)};
}

BackingInfo Engine::backing() const {
  const Lock lock(mutex_);
  return supply_.describe();
}

Stats Engine::stats() const {
  const Lock lock(mutex_);
  return parts_.heap.stats();
}

void Engine::verify() const {
  const Lock lock(mutex_);
  parts_.heap.verify(supply_.verify());
  parts_.deferred.verify();
}

}  // namespace caulk::core
