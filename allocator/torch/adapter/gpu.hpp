// What the adapter keeps for one device.
#pragma once

#include <memory>

#include "allocator/torch/adapter/kept_streams.hpp"
#include "allocator/torch/adapter/registered_memory.hpp"
#include "allocator/torch/adapter/statistics.hpp"
#include "allocator/torch/counted_pools.hpp"

namespace caulk::torch {

class Gpu {
 public:
  explicit Gpu(c10::DeviceIndex device) : index(device) {
    allocator.add_free_memory_callback([this] {
      // PyTorch registers one, which frees the tensors that other processes have finished with.
      for (const auto& key : c10::FreeCudaMemoryCallbacksRegistry()->Keys()) {
        c10::FreeCudaMemoryCallbacksRegistry()->Create(key)->Execute();
      }
      registered.let_go();
    });
  }

  void empty_cache() {
    registered.let_go();
    allocator.empty_cache();
  }

  double memory_fraction() const {
    const std::size_t limit = allocator.limit();
    if (limit == kUnlimited) return 1;
    const c10::cuda::CUDAGuard guard(index);
    std::size_t free = 0;
    std::size_t total = 0;
    C10_CUDA_CHECK(cudaMemGetInfo(&free, &total));
    return static_cast<double>(limit) / static_cast<double>(total);
  }

  void set_memory_fraction(double fraction) {
    TORCH_CHECK(fraction >= 0 && fraction <= 1, "invalid fraction: ", fraction,
                ". Please set within [0, 1].");
    allocator.set_limit(fraction == 1 ? Amount{.bytes = kUnlimited} : Amount{.share = fraction});
  }

  void begin_pool_scope(MempoolId pool, TorchFilter filter) {
    cudaStream_t current = c10::cuda::getCurrentCUDAStream(index);
    pools.begin_scope(pool, std::move(filter), current, is_capturing(current));
  }

  // Null, with `refusal` set, if there is no room. `size` must not be 0.
  [[gnu::always_inline]] void* try_allocate(std::size_t size, cudaStream_t stream,
                                            std::unique_ptr<Shortage>& refusal) {
    if (RegisteredMemory::is_wanted()) [[unlikely]] {
      return try_allocate_registered(size, stream, refusal);
    }
    return allocator.try_allocate(size, stream, refusal);
  }

  const c10::DeviceIndex index;
  Allocator& allocator = device_allocator(index);
  CountedPools pools{allocator};
  RegisteredMemory registered{allocator};
  Statistics statistics{allocator};
  KeptStreams kept_streams{allocator};
  // Null while PyTorch's history is off.
  std::shared_ptr<HistorySink> history_feed;

 private:
  // A graph's replays need its memory for as long as its pool lives, so a captured request stays
  // there. That pool has segments too, unless the user has asked for pages.
  [[gnu::noinline]] void* try_allocate_registered(std::size_t size, cudaStream_t stream,
                                                  std::unique_ptr<Shortage>& refusal) try {
    if (!pools.has_open_capture() || !is_capturing(stream))
      return registered.allocate(size, stream);
    void* const pointer = allocator.allocate(size, stream);
    if (!allocator.region_of(pointer).value_or(Region{}).is_pages) return pointer;
    allocator.deallocate(pointer);
    C10_THROW_ERROR(Error,
                    "registered_memory() cannot serve a graph whose pool holds pages. Give "
                    "the graph a new pool, with the option graph_backing=segments.");
  } catch (const OutOfMemory& error) {
    refusal = std::make_unique<Shortage>(error.shortage());
    return nullptr;
  }

  static bool is_capturing(cudaStream_t stream) {
    cudaStreamCaptureStatus status = cudaStreamCaptureStatusNone;
    C10_CUDA_CHECK(cudaStreamIsCapturing(stream, &status));
    return status != cudaStreamCaptureStatusNone;
  }
};

}  // namespace caulk::torch
