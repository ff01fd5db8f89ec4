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
  {
    const Lock lock(mutex_);
    const DeviceScope scope(*device_);
    Arena& arena = arena_for(size, stream, pool);
    if (Block* const block = supply_.refill(arena, size)) {
      return hand_out(block, size, request, arena);
    }
    parts_.heap.count_retry();
  }

  run_free_memory_callbacks();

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
  const MemoryInfo card = device_->memory_info();
  const Stats& stats = parts_.heap.stats();
  record_request(Action::kOutOfMemory, {}, request, arena, stats.reserved.current + card.free);
  throw OutOfMemory({.device = device_->ordinal(),
                     .request = request,
                     .allocated = stats.allocated.current,
                     .reserved = stats.reserved.current,
                     .split_idle = stats.split_idle.current,
                     .device_free = card.free,
                     .device_total = card.total,
                     .limit = parts_.budget.limit(),
                     .headroom = parts_.budget.headroom(),
                     .during_capture = parts_.fences.is_capturing(arena.stream)});
}

void Engine::throw_bad_pointer(const char* verb, Address address) const {
  throw Error(ErrorCode::kInvalidPointer,
              absl::StrCat("cannot ", verb, " ", to_hex(address), " on GPU ", device_->ordinal(),
                           ": ", why_not_live(parts_.heap.block_containing(address), address)));
}

void Engine::record_stream(Address address, Stream stream) {
  if (address == Address{}) return;
  const Lock lock(mutex_);
  Block* const block = parts_.heap.block_containing(address);
  if (block == nullptr || block->state != BlockState::kLive) {
    throw_bad_pointer("record a stream for", address);
  }
  StreamState& state = parts_.streams.get(stream);
  parts_.deferred.share(*block, state);
  parts_.recorder.record(
      {.action = Action::kRecordStream, .address = block->address, .stream = state.number});
}

void Engine::retire_stream(Stream stream) {
  const Lock lock(mutex_);
  StreamState* const state = parts_.streams.find(stream);
  if (state == nullptr) return;
  parts_.streams.retire(*state);
  parts_.recorder.record({.action = Action::kRetireStream, .stream = state->number});
}

void Engine::empty_cache() {
  const Lock lock(mutex_);
  if (parts_.fences.has_open_capture()) return;
  const DeviceScope scope(*device_);
  parts_.deferred.wait_and_collect();
  supply_.release_idle();
  pools_.sweep();
  // After the frees that it completed, so that a replay releases their memory too.
  parts_.recorder.record({.action = Action::kEmptyCache});
}

void Engine::enable_peer_access(int peer) {
  if (peer < 0) throw Error(ErrorCode::kInvalidArgument, absl::StrCat("there is no GPU ", peer));
  const Lock lock(mutex_);
  const DeviceScope scope(*device_);
  supply_.enable_peer_access(peer);
}

PoolId Engine::create_pool(PoolKind kind) {
  const Lock lock(mutex_);
  const PoolId id = pools_.create(kind, supply_.backing_for(kind)).id;
  parts_.recorder.record({.action = Action::kCreatePool, .pool = id, .pool_kind = kind});
  return id;
}

void Engine::begin_pool_scope(PoolId pool, StreamFilter filter) {
  const Lock lock(mutex_);
  if (pools_.begin_scope(pool, std::move(filter)).kind != PoolKind::kGraph) return;
  parts_.fences.begin_capture();
  parts_.recorder.record({.action = Action::kBeginCapture, .pool = pool});
}

void Engine::end_pool_scope(PoolId pool) {
  const Lock lock(mutex_);
  if (pools_.end_scope(pool).kind != PoolKind::kGraph) return;
  parts_.fences.end_capture();
  parts_.recorder.record({.action = Action::kEndCapture, .pool = pool});
}

void Engine::release_pool(PoolId pool) {
  const Lock lock(mutex_);
  pools_.release(pool);
  parts_.recorder.record({.action = Action::kReleasePool, .pool = pool});
}

void Engine::add_free_memory_callback(FreeMemoryCallback callback) {
  if (!callback) throw Error(ErrorCode::kInvalidArgument, "the free-memory callback is empty");
  const Lock lock(mutex_);
  callbacks_.push_back(std::move(callback));
}

BackingInfo Engine::backing() const {
  const Lock lock(mutex_);
  return supply_.describe();
}

Stats Engine::stats() const {
  const Lock lock(mutex_);
  return parts_.heap.stats();
}

void Engine::reset_peaks() {
  const Lock lock(mutex_);
  parts_.heap.reset_peaks();
}

void Engine::verify() const {
  const Lock lock(mutex_);
  parts_.heap.verify(supply_.verify());
  parts_.deferred.verify();
  CAULK_VERIFY(parts_.heap.stats().reserved.current <= parts_.budget.limit());
}

}  // namespace caulk::core
