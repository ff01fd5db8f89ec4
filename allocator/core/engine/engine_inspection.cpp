// The part of Engine that describes the present state, and moves no memory.
#include <algorithm>
#include <string>
#include <utility>

#include "allocator/core/engine/engine.hpp"

namespace caulk::core {
namespace {

bool is_held(const Block& block) { return !is_free(&block) && !is_vacant(&block); }

BlockView view_of(const Block& block) {
  if (!is_held(block)) return {block.extent()};
  return {block.extent(), block.state == BlockState::kLive ? Use::kLive : Use::kPending,
          block.requested};
}

Region region_in(const Heap::Span& span, const Extent& extent) {
  const Arena& arena = *span.first->arena;
  return {.extent = extent,
          .stream = arena.stream_name.handle,
          .pool = arena.pool_id,
          .is_small = arena.band == Band::kSmall,
          .is_pages = arena.rules.is_mapped(),
          .serial = span.serial};
}

}  // namespace

void Engine::add_sink(const std::shared_ptr<HistorySink>& sink) {
  if (sink == nullptr) return;
  Recorder newcomer(device_->ordinal());
  newcomer.add_sink(sink);
  record_present_state(newcomer);
  recorder_.add_sink(sink);
}

// Adding comes first, since only that can fail.
std::shared_ptr<HistorySink> Engine::record_to(const std::shared_ptr<HistorySink>& sink) {
  add_sink(sink);
  remove_sink(recorded_to_);
  return std::exchange(recorded_to_, sink);
}

// A replay has its own card, so whatever follows from this one's size is spelled out.
Options Engine::options_in_effect() const {
  const BackingInfo in_use = backing();
  Options options = options_;
  options.backing = in_use.kind;
  if (options.page_size != 0) options.page_size = in_use.page_size;
  options.limit = {.bytes = std::max(budget_.limit(), 2 * kMiB)};
  options.headroom = {.bytes = budget_.headroom()};
  options.overflow = {.bytes = overflow_limit()};
  return options;
}

void Engine::record_present_state(const Recorder& recorder) const {
  const DeviceScope scope(*device_);
  const MemoryInfo card = device_->memory_info();
  const std::string options = options_in_effect().to_string();
  recorder.record({.action = Action::kStart,
                   .size = card.total,
                   .room = ledger_.reserved() + card.free,
                   .options = options});

  for (const auto& [id, pool] : pools_.all()) {
    if (id == PoolId::kDefault) continue;
    recorder.record({.action = Action::kCreatePool, .pool = id, .pool_kind = pool.kind});
  }
  heap_.for_each_block([&](const Block& block) {
    if (!is_held(block)) return;
    recorder.record(Action::kLive, block, *block.arena);
    if (block.state == BlockState::kPending) {
      recorder.record(Action::kFreePending, block, *block.arena);
    }
    for (const StreamState* stream : deferred_.streams_sharing(block)) {
      recorder.record({.action = Action::kRecordStream,
                       .address = block.address,
                       .stream = stream->number,
                       .handle = stream->handle});
    }
  });
  if (ledger_.overflow() > 0)
    recorder.record({.action = Action::kOverflow, .size = ledger_.overflow()});
  for (const auto& [id, pool] : pools_.all()) {
    if (pool.is_released()) recorder.record({.action = Action::kReleasePool, .pool = id});
    if (pools_.is_capturing(pool)) recorder.record({.action = Action::kBeginCapture, .pool = id});
  }
}

std::vector<Region> Engine::regions() const {
  std::vector<Region> regions;
  for (const auto& [start, span] : heap_.spans()) {
    for (const Block* block = span.first; block != nullptr; block = block->next) {
      if (is_vacant(block)) continue;
      if (block->prev == nullptr || is_vacant(block->prev)) {
        regions.push_back(region_in(span, block->extent()));
      }
      regions.back().extent.end = block->end();
      regions.back().blocks.push_back(view_of(*block));
    }
  }
  return regions;
}

std::optional<Region> Engine::region_of(Address address) const {
  const std::optional<Heap::Stretch> stretch = heap_.backed_stretch_around(address);
  if (!stretch) return std::nullopt;
  return region_in(*stretch->span, stretch->extent);
}

std::optional<BlockView> Engine::block_of(Address address) const {
  const Block* const block = heap_.block_containing(address);
  if (block == nullptr || is_vacant(block)) return std::nullopt;
  return view_of(*block);
}

std::size_t Engine::pinned_idle() const {
  std::size_t bytes = 0;
  for (const auto& [id, pool] : pools_.all()) {
    if (pool.state != PoolState::kPinned) continue;
    pool.for_each_arena([&](const Arena& arena) {
      for (const Block* block : arena.roomy_free_blocks()) bytes += block->whole_pages().size();
    });
  }
  return bytes;
}

std::size_t Engine::available() const {
  const DeviceScope scope(*device_);
  const std::size_t held =
      ledger_.live().bytes + ledger_.pending().bytes + heap_.stranded() + pinned_idle();
  const std::size_t all = budget_.room() + ledger_.reserved();
  // A pending block or a gap in host memory counts as if it were on the card.
  return all - std::min(all, held - ledger_.overflow());
}

Shortage Engine::shortage_for(std::size_t request, bool is_capturing) {
  // As many as fit on one line of the error message.
  constexpr std::size_t kHoldersShown = 3;
  const MemoryInfo card = device_->memory_info();
  return {.device = device_->ordinal(),
          .request = request,
          .allocated = ledger_.live().bytes - ledger_.overflow(),
          .reserved = ledger_.reserved(),
          .split_idle = heap_.stranded(),
          .pinned_idle = pinned_idle(),
          .on_loan = ledger_.on_loan(),
          .overflow = ledger_.overflow(),
          .device_free = card.free,
          .device_total = card.total,
          .limit = budget_.limit(),
          .headroom = budget_.headroom(),
          .overflow_limit = overflow_limit(),
          .during_capture = is_capturing,
          .holders = census_.largest_holders(kHoldersShown)};
}

BackingInfo Engine::backing() const {
  BackingInfo info{.overflow = overflow_limit(), .no_overflow_reason = why_no_overflow()};
  if (wanted_backing_ == BackingKind::kSegments) return info;
  if (pages_ == nullptr) {
    info.fallback_reason = why_no_pages_;
  } else {
    info.kind = BackingKind::kPages;
    info.page_size = pages_->rules_for(Band::kLarge).page_unit;
  }
  return info;
}

void Engine::verify() const {
  heap_.verify();
  std::size_t loose_bytes = 0;
  for (const Backing* backing : backings_) loose_bytes += backing->verify();
  ledger_.verify(loose_bytes);
  census_.verify();
  deferred_.verify();
  std::size_t pinned = 0;
  heap_.for_each_block([&](const Block& block) {
    if (is_free(&block) && arena_of(block).pool.state == PoolState::kPinned)
      pinned += block.whole_pages().size();
  });
  CAULK_VERIFY(pinned == pinned_idle());
}

}  // namespace caulk::core
