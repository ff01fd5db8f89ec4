// The functions behind caulk.pluggable_allocator(). They are for PyTorch alone, and may throw.
#include <atomic>
#include <cstdio>
#include <map>
#include <mutex>

#include "allocator/api/nccl.hpp"
#include "allocator/api/registry.hpp"
#include "allocator/api/status.hpp"
#include "allocator/torch/counted_pools.hpp"
#include "allocator/torch/host.hpp"

namespace caulk::torch {
namespace {

// PyTorch initialises only its main allocator. Otherwise this one feeds a MemPool, which does its
// own caching and expects the manners of cudaMalloc.
std::atomic<bool> is_main_allocator{false};

CountedPools& pools_of(int device) {
  static std::mutex mutex;
  static auto* const pools = new std::map<int, CountedPools>;
  const std::lock_guard lock(mutex);
  return pools->try_emplace(device, registry::get(device)).first->second;
}

// No hook says when PyTorch enables peer access, so the GPUs in use are all opened to each other.
[[gnu::cold]] Allocator& start_with_peers(int device) {
  Allocator& allocator = registry::create(device);
  registry::for_each([&](int peer, Allocator& other) {
    if (peer == device) return;
    const caulk_status status = status_of([&] {
      other.enable_peer_access(device);
      allocator.enable_peer_access(peer);
    });
    if (status == CAULK_OK) return;
    std::fprintf(stderr,
                 "caulk: GPUs %d and %d are not peers, so copies between them need caulk.install() "
                 "or backing=segments\n",
                 peer, device);
  });
  return allocator;
}

}  // namespace
}  // namespace caulk::torch

using namespace caulk;  // NOLINT(google-build-using-namespace): these functions must be global.
using namespace caulk::torch;  // NOLINT(google-build-using-namespace)

extern "C" {

CAULK_API void caulk_torch_init(int /*device_count*/) { is_main_allocator = true; }

CAULK_API void* caulk_torch_malloc(size_t size, int device, CUstream_st* stream) {
  Allocator* const allocator = registry::find(device);
  try {
    return (allocator != nullptr ? *allocator : start_with_peers(device)).allocate(size, stream);
  } catch (const OutOfMemory& error) {
    if (is_main_allocator) throw_out_of_memory(error.what());
    return nullptr;
  }
}

CAULK_API void caulk_torch_free(void* pointer, size_t size, int device, CUstream_st* stream) {
  caulk_free(pointer, size, device, stream);
  if (!is_main_allocator.load(std::memory_order_relaxed) && caulk_empty_cache(device) != CAULK_OK)
    print_last_error();
}

CAULK_API bool caulk_torch_is_nccl_graph_register_set() { return is_nccl_graph_register_set(); }

CAULK_API void caulk_torch_empty_cache() {
  registry::for_each([](int, Allocator& each) { each.empty_cache(); });
}

CAULK_API void caulk_torch_set_memory_fraction(double fraction, int device) {
  registry::get(device).set_limit({.share = fraction});
}

// It also receives null pointers, and those of other libraries.
CAULK_API void caulk_torch_record_stream(void* pointer, CUstream_st* stream) {
  bool is_found = false;
  registry::for_each([&](int, Allocator& each) {
    is_found = is_found || each.try_record_stream(pointer, stream);
  });
}

// NOLINTNEXTLINE(performance-unnecessary-value-param): PyTorch's signature.
CAULK_API void caulk_torch_begin_pool(int device, MempoolId pool, TorchFilter filter) {
  pools_of(device).begin_scope(pool, std::move(filter), nullptr, /*is_capturing=*/false);
}

CAULK_API void caulk_torch_end_pool(int device, MempoolId pool) {
  pools_of(device).end_scope(pool);
}

CAULK_API void caulk_torch_release_pool(int device, MempoolId pool) {
  pools_of(device).release(pool);
}

}  // extern "C"
