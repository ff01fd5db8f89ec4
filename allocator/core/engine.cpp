#include "allocator/core/engine.hpp"

#include <utility>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_cat.h"
#include "allocator/base/text.hpp"
#include "caulk/sizes.hpp"

namespace caulk::core {
namespace {

std::string why_not_live(const Block* block, Address address) {
  if (block == nullptr || block->state == BlockState::kVacant) {
    return "it is not this allocator's: a foreign pointer, another GPU's, or one long since freed";
  }
  if (block->state != BlockState::kLive) return "it is already free (a double free?)";
  return absl::StrCat("it points ", address - block->address, " bytes into the block at ",
                      to_hex(block->address));
}

}  // namespace

Engine::Engine(std::shared_ptr<Device> device, const Options& options)
    : device_(std::move(device)), options_(options) {}

Engine::~Engine() {
  try {
    const DeviceScope scope(*device_);
    parts_.streams.synchronize_device();
    parts_.fences.destroy_events();
    supply_.release_all();
  } catch (const DriverError&) {
    // The context is broken or gone, and its memory goes with it.
    return;
  }
}

Address Engine::allocate_nothing_or_throw(std::size_t request) {
  if (request == 0) return {};
  throw Error(ErrorCode::kInvalidArgument,
              absl::StrCat("cannot allocate ", request, " bytes: the most is ",
                           format_size(kMaxRequest), ", so this size has probably overflowed"));
}

// The lock is dropped between the steps, so each finds its arena again.
Address Engine::allocate_after_miss(std::size_t request, Stream stream,
                                    std::optional<PoolId> pool) {
  const std::size_t size = block_size_for(request, options_.divisions);
  std::shared_ptr<SegmentSource> source;
  {
    const Lock lock(mutex_);
    const DeviceScope scope(*device_);
    Arena& arena = arena_for(size, stream, pool);
    if (Block* const block = supply_.refill(arena, size)) {
      return hand_out(block, size, request, arena);
    }
    source = arena.pool.source;
    if (source != nullptr) {
      pool = arena.pool.id;
    } else {
      parts_.heap.count_retry();
    }
  }

  if (source != nullptr && pool) {
    grow_from_source(source, size, stream, *pool);
  } else {
    run_free_memory_callbacks();
    return_to_sources();
  }

  const Lock lock(mutex_);
  const DeviceScope scope(*device_);
  Arena& arena = arena_for(size, stream, pool);
  Block* block = supply_.refill(arena, size);
  if (block == nullptr) block = supply_.recover(arena, size);
  pools_.sweep();
  if (block == nullptr) throw_out_of_memory(request, arena);
  const Address address = hand_out(block, size, request, arena);
  // A block borrowed from another stream must not go back to it before this one is done.
  parts_.deferred.share(*block, arena.stream);
  return address;
}

void Engine::run_free_memory_callbacks() {
  // A callback that allocates must not start the callbacks again.
  thread_local bool running = false;
  if (running) return;
  std::vector<FreeMemoryCallback> callbacks;
  {
    const Lock lock(mutex_);
    callbacks = callbacks_;
  }
  running = true;
  const absl::Cleanup finish = [] { running = false; };
  for (const FreeMemoryCallback& callback : callbacks) callback();
}

void Engine::throw_out_of_memory(std::size_t request, const Arena& arena) {
  parts_.heap.count_failure();
  const Shortage shortage = shortage_for(request, arena);
  HistoryEvent event = Recorder::event_for(
      Action::kOutOfMemory,
      {.size = block_size_for(request, options_.divisions), .requested = request}, arena);
  event.room = shortage.reserved + shortage.device_free;
  event.device_free = shortage.device_free;
  parts_.recorder.record(event);
  throw OutOfMemory(shortage);
}

void Engine::throw_bad_pointer(const char* verb, Address address) const {
  const Lock lock(mutex_);
  throw Error(ErrorCode::kInvalidPointer,
              absl::StrCat("cannot ", verb, " ", to_hex(address), " on GPU ", device_->ordinal(),
                           ": ", why_not_live(parts_.heap.block_containing(address), address)));
}

bool Engine::record_stream(Address address, Stream stream) {
  const Lock lock(mutex_);
  Block* const block = parts_.heap.block_containing(address);
  if (block == nullptr || block->state != BlockState::kLive) return address == Address{};
  StreamState& state = parts_.streams.get(stream);
  parts_.deferred.share(*block, state);
  parts_.recorder.record(
      {.action = Action::kRecordStream, .address = block->address, .stream = state.number});
  return true;
}

void Engine::retire_stream(Stream stream) {
  const Lock lock(mutex_);
  StreamState* const state = parts_.streams.find(stream);
  if (state == nullptr) return;
  parts_.streams.retire(*state);
  parts_.recorder.record({.action = Action::kRetireStream, .stream = state->number});
}

void Engine::empty_cache() {
  {
    const Lock lock(mutex_);
    if (parts_.fences.has_open_capture()) return;
    const DeviceScope scope(*device_);
    parts_.deferred.wait_and_collect();
    supply_.release_idle();
    pools_.sweep();
    // After the frees that it completed, so that a replay releases their memory too.
    parts_.recorder.record({.action = Action::kEmptyCache});
  }
  return_to_sources();
}

void Engine::enable_peer_access(int peer) {
  if (peer < 0) throw Error(ErrorCode::kInvalidArgument, absl::StrCat("there is no GPU ", peer));
  const Lock lock(mutex_);
  const DeviceScope scope(*device_);
  supply_.enable_peer_access(peer);
}

void Engine::add_free_memory_callback(FreeMemoryCallback callback) {
  if (!callback) throw Error(ErrorCode::kInvalidArgument, "the free-memory callback is empty");
  const Lock lock(mutex_);
  callbacks_.push_back(std::move(callback));
}

void Engine::set_limit(Amount limit) {
  const bool is_share = limit.share >= 0 && limit.share <= 1;
  if (!is_share) throw Error(ErrorCode::kInvalidArgument, "a limit's share must be from 0 to 1");
  const Lock lock(mutex_);
  parts_.budget.set_limit(limit);
  parts_.recorder.record({.action = Action::kSetLimit, .size = parts_.budget.limit()});
}

std::size_t Engine::limit() const {
  const Lock lock(mutex_);
  return parts_.budget.limit();
}

void Engine::reset_peaks() {
  const Lock lock(mutex_);
  parts_.heap.reset_peaks();
}

}  // namespace caulk::core
