// Serves PyTorch's CUDAPluggableAllocator, which calls caulk_malloc and caulk_free. The hooks that
// tell Caulk of streams and graphs are set at its first request, and no memory is given before.
#pragma once

#include <array>
#include <atomic>
#include <cstddef>

#include "allocator/api/registry.hpp"

namespace caulk::torch {

// Only the GPUs that are ready for PyTorch. Another caller may have made an allocator before.
inline constinit std::array<std::atomic<Allocator*>, registry::kMaxDevices> ready_allocators{};

// Caulk is only the allocator of a MemPool. That does its own caching, streams and graphs, and
// expects the manners of cudaMalloc.
inline constinit std::atomic<bool> only_feeds_pools{false};

// Null until `allocate_first` has succeeded for this GPU.
inline Allocator* find_ready(int device) {
  const auto index = static_cast<std::size_t>(device);
  return index < ready_allocators.size() ? ready_allocators[index].load(std::memory_order_acquire)
                                         : nullptr;
}

// For a request from PyTorch on a GPU that is not ready. Throws `Error` if it cannot be made safe.
void* allocate_first(std::size_t size, int device, Stream stream);

}  // namespace caulk::torch
