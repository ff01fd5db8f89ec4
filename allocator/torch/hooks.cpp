#include "allocator/torch/hooks.hpp"

#include <pthread.h>

#include <cstdio>
#include <memory>
#include <mutex>

#include "allocator/torch/counted_pools.hpp"
#include "allocator/torch/default_streams.hpp"
#include "allocator/torch/pytorch_symbols.hpp"
#include "allocator/torch/workspaces.hpp"

namespace caulk::torch {
namespace {

constexpr const char* kMissedCapture =
    "this graph's capture began before the first CUDA tensor was made, so Caulk was not told of "
    "it and cannot keep its memory safe. Make any CUDA tensor first, or use caulk.install().";

// Taken before an allocator's lock.
constinit std::mutex readying_mutex;
// An entry is written before its GPU is published as ready, and is never destroyed.
constinit std::array<CountedPools*, registry::kMaxDevices> pools_by_device{};

template <typename Visitor>
void for_each_ready(Visitor visit) {
  for (int device = 0; device < static_cast<int>(registry::kMaxDevices); ++device) {
    if (Allocator* const allocator = find_ready(device)) visit(device, *allocator);
  }
}

// No hook says when PyTorch enables peer access, so the GPUs in use are all opened to each other.
void open_to_peers(int device, Allocator& allocator) {
  for_each_ready([&](int peer, Allocator& other) {
    try {
      other.enable_peer_access(device);
      allocator.enable_peer_access(peer);
    } catch (const Error& error) {
      if (error.code() != ErrorCode::kInvalidArgument) throw;
      if (allocator.backing().kind != BackingKind::kPages) return;
      std::fprintf(stderr,
                   "caulk: GPUs %d and %d are not peers, so copies between them need "
                   "caulk.install() or backing=segments\n",
                   peer, device);
    }
  });
}

Allocator& make_ready(int device) {
  if (Allocator* const ready = find_ready(device)) return *ready;
  Allocator& allocator = registry::get(device);
  const std::lock_guard lock(readying_mutex);
  if (find_ready(device) != nullptr) return allocator;
  open_to_peers(device, allocator);
  allocator.set_overflow_hooks({.allows = may_overflow});
  const auto index = static_cast<std::size_t>(device);
  pools_by_device[index] = new CountedPools(allocator);
  ready_allocators[index] = &allocator;
  return allocator;
}

CountedPools& pools_of(int device) {
  make_ready(device);
  return *pools_by_device[static_cast<std::size_t>(device)];
}

// Every GPU's default stream has the same handle, and PyTorch does not say whose this one is.
void record_other_default_streams(const void* pointer, int owner, Allocator& allocator) {
  for_each_ready([&](int device, const Allocator&) {
    if (device == owner) return;
    const Stream proxy = default_stream_proxy(device);
    allocator.keep_stream(proxy);
    allocator.record_stream(pointer, proxy);
  });
}

// PyTorch also passes null pointers, and those of other libraries.
void record_stream(void* pointer, Stream stream) {
  for_each_ready([&](int device, Allocator& each) {
    const bool is_owner = each.may_own(pointer) && each.try_record_stream(pointer, stream);
    if (is_owner && stream.is_legacy()) record_other_default_streams(pointer, device, each);
  });
}

void empty_cache() {
  for_each_ready([](int, Allocator& each) { each.empty_cache(); });
}

void set_memory_fraction(double fraction, int device) {
  make_ready(device).set_limit({.share = fraction});
}

void begin_pool(int device, MempoolId pool, TorchFilter filter) {
  pools_of(device).begin_scope(pool, std::move(filter), nullptr, /*is_capturing=*/false);
}

// If the first request came on another stream than a missed capture's, this is where that shows.
void end_pool(int device, MempoolId pool) {
  if (pools_of(device).uses(pool) == 0) throw Error(ErrorCode::kInvalidArgument, kMissedCapture);
  pools_of(device).end_scope(pool);
}

// The destructor of a graph calls this, even if its capture was missed.
void release_pool(int device, MempoolId pool) {
  if (pools_of(device).uses(pool) > 0) pools_of(device).release(pool);
}

bool is_capturing(int device, Stream stream) {
  // The legacy stream cannot be captured, and asking would make a context for an empty request.
  if (stream.is_legacy()) return false;
  const std::shared_ptr<Device> gpu = open_cuda_device(device);
  const DeviceScope scope(*gpu);
  return gpu->is_capturing(stream);
}

// PyTorch cannot change its allocator once that has been used, so this need succeed only once.
void join_pytorch(int device, Stream stream) {
  static constinit std::atomic<bool> has_joined{false};
  if (has_joined) return;
  const std::lock_guard lock(readying_mutex);
  if (has_joined) return;
  if (has_plugged_allocator()) {
    if (is_capturing(device, stream)) throw Error(ErrorCode::kInvalidArgument, kMissedCapture);
    set_hooks({.record_stream = record_stream,
               .empty_cache = empty_cache,
               .set_memory_fraction = set_memory_fraction,
               .begin_pool = begin_pool,
               .end_pool = end_pool,
               .release_pool = release_pool});
  } else {
    only_feeds_pools = true;
  }
  // CUDA does not work in a forked child, and the registry refuses it.
  pthread_atfork(nullptr, nullptr, [] {
    for (std::atomic<Allocator*>& slot : ready_allocators) slot = nullptr;
  });
  has_joined = true;
}

}  // namespace

void* allocate_first(std::size_t size, int device, Stream stream) {
  join_pytorch(device, stream);
  // An empty request must not make a context on a GPU that the program may never use.
  return size == 0 ? nullptr : make_ready(device).allocate(size, stream);
}

}  // namespace caulk::torch
