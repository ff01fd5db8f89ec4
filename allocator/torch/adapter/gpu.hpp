// What the adapter keeps for one device.
#pragma once

#include <mutex>
#include <optional>
#include <utility>

#include "allocator/base/nap_lock.hpp"
#include "allocator/torch/adapter/history.hpp"
#include "allocator/torch/adapter/tally.hpp"
#include "allocator/torch/pool_book.hpp"

namespace caulk::torch {

class Gpu final : public HistorySink {
 public:
  Gpu(c10::DeviceIndex device, History& history) : index(device), history_(history) {}

  void record(const HistoryEvent& event) noexcept override {
    {
      const std::lock_guard lock(tally_mutex_);
      tally_.count(event);
      tell_profiler(event);
    }
    if (event.action == Action::kBeginCapture) has_captured = true;
    if (history_.is_wanted()) [[unlikely]] {
      add_to_history(event);
    }
  }

  template <typename Body>
  auto with_tally(Body body) {
    const std::lock_guard lock(tally_mutex_);
    return body(tally_);
  }

  Entry entry(TraceEntry::Action action, std::size_t address, std::size_t size, Stream stream = {},
              PoolId pool = PoolId::kDefault) {
    return {action, index, address, size, stream.native(), pools.name_of(pool)};
  }

  // From cuMemAlloc, for RDMA and IPC. The pool is not let go of while a request is under way.
  void* allocate_registered(std::size_t size, Stream stream) {
    std::unique_lock lock(registered_mutex_);
    if (!registered_) registered_ = allocator.create_pool(PoolKind::kRegistered);
    const PoolId pool = *registered_;
    ++registered_requests_;
    lock.unlock();
    const auto finish = c10::make_scope_exit([&] { --registered_requests_; });
    return allocator.allocate(size, stream, pool);
  }

  // Makes its idle memory releasable. Live blocks are unaffected.
  void let_go_of_registered() {
    const std::lock_guard lock(registered_mutex_);
    if (!registered_ || registered_requests_ > 0) return;
    allocator.release_pool(*registered_);
    registered_.reset();
  }

  // Stands in for this device's default stream, which no handle names from another device. Events
  // on a blocking stream come after the default stream's work.
  cudaStream_t default_stream_proxy() {
    std::call_once(has_proxy_, [&] {
      const c10::cuda::CUDAGuard guard(index);
      C10_CUDA_CHECK(cudaStreamCreate(&proxy_));
    });
    return proxy_;
  }

  const c10::DeviceIndex index;
  Allocator& allocator = device_allocator(index);
  PoolBook pools{allocator};
  std::atomic<bool> has_captured{false};

 private:
  void tell_profiler(const HistoryEvent& event) const {
    const bool is_free = event.action == Action::kFree || event.action == Action::kFreePending;
    const auto size = static_cast<std::int64_t>(event.full_size);
    const c10::Device device(c10::kCUDA, index);
    if (is_free || event.action == Action::kAllocate) {
      c10::reportMemoryUsageToProfiler(pointer_to(event.address), is_free ? -size : size,
                                       tally_.allocated(), tally_.reserved(), device);
    } else if (event.action == Action::kOutOfMemory) {
      c10::reportOutOfMemoryToProfiler(size, tally_.allocated(), tally_.reserved(), device);
    }
  }

  void add_to_history(const HistoryEvent& event) {
    const auto add = [&](TraceEntry::Action action, std::size_t size) {
      history_.add(entry(action, raw(event.address), size, event.handle, event.pool));
    };
    switch (event.action) {
      case Action::kAllocate: return add(TraceEntry::ALLOC, event.size);
      case Action::kFreePending: return add(TraceEntry::FREE_REQUESTED, event.size);
      case Action::kFree: add(TraceEntry::FREE_REQUESTED, event.size); [[fallthrough]];
      case Action::kFreeDone: return add(TraceEntry::FREE_COMPLETED, event.size);
      case Action::kMemoryObtained:
        return add(event.is_pages ? TraceEntry::SEGMENT_MAP : TraceEntry::SEGMENT_ALLOC,
                   event.full_size);
      case Action::kMemoryReleased:
        return add(event.is_pages ? TraceEntry::SEGMENT_UNMAP : TraceEntry::SEGMENT_FREE,
                   event.full_size);
      case Action::kOutOfMemory:
        // PyTorch keeps the card's free memory in place of an address.
        return history_.add(
            entry(TraceEntry::OOM, event.device_free, event.full_size, event.handle, event.pool));
      default: return;
    }
  }

  History& history_;
  NapLock tally_mutex_;
  Tally tally_;
  std::mutex registered_mutex_;
  std::atomic<int> registered_requests_{0};
  std::optional<PoolId> registered_;
  std::once_flag has_proxy_;
  cudaStream_t proxy_ = nullptr;
};

}  // namespace caulk::torch
