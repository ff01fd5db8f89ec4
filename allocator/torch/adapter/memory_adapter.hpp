// The first layer of PyTorch's allocator interface: requests, streams, statistics and copies.
#pragma once

#include <array>
#include <atomic>
#include <mutex>
#include <vector>

#include "allocator/torch/adapter/gpu.hpp"
#include "caulk/sizes.hpp"

namespace caulk::torch {

// The deleter of every tensor's memory.
void delete_block(void* pointer);

class MemoryAdapter : public PluggableAllocator {
 public:
  MemoryAdapter() : PluggableAllocator(nullptr, nullptr) {}

  // While above 0, this thread's requests come from cuMemAlloc.
  static int& registered_depth() {
    thread_local int depth = 0;
    return depth;
  }

  // CUDA does not work in a forked child, and another thread may have held a lock.
  void abandon_after_fork() { is_forked_ = true; }

  std::string name() override { return "caulk"; }
  c10::DeleterFnPtr raw_deleter() const override { return &delete_block; }

  c10::DataPtr allocate(size_t size) override {
    const c10::DeviceIndex device = current_device();
    return own(size == 0 ? nullptr : request(size, device, c10::cuda::getCurrentCUDAStream(device)),
               device);
  }

  void* raw_alloc(size_t size) override { return allocate(size).release_context(); }

  void* raw_alloc_with_stream(size_t size, cudaStream_t stream) override {
    return size == 0 ? nullptr : request(size, current_device(), stream);
  }

  void raw_delete(void* pointer) override {
    if (pointer == nullptr || is_forked_) return;
    const History::Call call(history_, RecordContext::ALL);
    const bool is_freed =
        any_gpu([&](Gpu& each) { return each.allocator.try_deallocate(pointer); });
    TORCH_CHECK(is_freed, "cannot free ", pointer, ": it is not a live block of Caulk's");
  }

  void recordStream(const c10::DataPtr& data, c10::cuda::CUDAStream stream) override {
    // Memory from another process or library is not ours to hold back.
    if (data.get() == nullptr || data.get_deleter() != &delete_block) return;
    const c10::DeviceIndex device = data.device().index();
    cudaStream_t handle = stream.stream();
    if (stream.device_index() != device && Stream(handle).is_legacy()) {
      handle = gpu(stream.device_index()).default_stream_proxy();
    }
    gpu(device).allocator.record_stream(data.get(), handle);
  }

  void emptyCache(c10::cuda::MempoolId_t /*pool*/) override {
    const History::Call call(history_, RecordContext::ALL);
    for_each_gpu([](Gpu& each) {
      each.let_go_of_registered();
      each.allocator.empty_cache();
    });
  }

  void enable(bool is_wanted) override {
    TORCH_CHECK(is_wanted, "Caulk's cache cannot be turned off");
  }

  double getMemoryFraction(c10::DeviceIndex device) override {
    const std::size_t limit = gpu(device).allocator.limit();
    return limit == kUnlimited
               ? 1.0
               : static_cast<double>(limit) / static_cast<double>(card_size(device));
  }

  void setMemoryFraction(double fraction, c10::DeviceIndex device) override {
    TORCH_CHECK(fraction >= 0 && fraction <= 1, "invalid fraction: ", fraction,
                ". Please set within [0, 1].");
    gpu(device).allocator.set_limit(fraction == 1 ? Amount{.bytes = kUnlimited}
                                                  : Amount{.share = fraction});
  }

  // cuDNN drops the plans that need more than this.
  void cacheInfo(c10::DeviceIndex device, size_t* largest) override {
    *largest = gpu(device).allocator.available();
  }

  // Asking about a GPU must not create a context on it.
  DeviceStats getDeviceStats(c10::DeviceIndex device) override {
    Gpu* const used = find(device);
    if (used == nullptr) return Tally().merged_with({});
    const Stats own = used->allocator.stats();
    return used->with_tally([&](const Tally& tally) { return tally.merged_with(own); });
  }

  void resetPeakStats(c10::DeviceIndex device) override {
    Gpu* const used = find(device);
    if (used == nullptr) return;
    used->allocator.reset_peaks();
    used->with_tally([](Tally& tally) { tally.reset_peaks(); });
  }

  void resetAccumulatedStats(c10::DeviceIndex device) override {
    Gpu* const used = find(device);
    if (used == nullptr) return;
    const Stats own = used->allocator.stats();
    used->with_tally([&](Tally& tally) { tally.reset_accumulated(own); });
  }

  void attachOutOfMemoryObserver(native::OutOfMemoryObserver observer) override {
    const std::lock_guard lock(mutex_);
    observers_.push_back(std::move(observer));
  }

#if CAULK_TORCH_MINOR >= 12
  // Caulk never rejects a request early, so these have nothing to observe.
  void attachOomRejectionObserver(native::OomRejectionObserver /*observer*/) override {}
#endif

  void enablePeerAccess(c10::DeviceIndex device, c10::DeviceIndex owner) override {
    PluggableAllocator::enablePeerAccess(device, owner);
    gpu(owner).allocator.enable_peer_access(device);
  }

  // Without peer access, only this call can copy between the pages of two GPUs.
  cudaError_t memcpyAsync(void* to, int to_device, const void* from, int from_device, size_t size,
                          cudaStream_t stream, bool are_peers) override {
    if (are_peers || to_device == from_device)
      return cudaMemcpyAsync(to, from, size, cudaMemcpyDeviceToDevice, stream);
    return cudaMemcpyPeerAsync(to, to_device, from, from_device, size, stream);
  }

 protected:
  static c10::DataPtr own(void* pointer, c10::DeviceIndex device) {
    return {pointer, pointer, &delete_block, c10::Device(c10::kCUDA, device)};
  }

  static c10::DeviceIndex current_device() {
    c10::DeviceIndex device = 0;
    C10_CUDA_CHECK(c10::cuda::GetDevice(&device));
    return device;
  }

  Gpu& gpu(c10::DeviceIndex device) {
    Gpu* const used = find(device);
    return used != nullptr ? *used : start(device);
  }

  template <typename Test>
  bool any_gpu(Test test) {
    for (std::size_t i = 0, count = count_.load(std::memory_order_acquire); i < count; ++i) {
      if (test(*in_order_of_use_[i])) return true;
    }
    return false;
  }

  template <typename Body>
  void for_each_gpu(Body body) {
    any_gpu([&](Gpu& each) { return body(each), false; });
  }

  History history_;

 private:
  static constexpr std::size_t kMostGpus = 128;

  static std::size_t card_size(c10::DeviceIndex device) {
    const c10::cuda::CUDAGuard guard(device);
    std::size_t free = 0;
    std::size_t total = 0;
    C10_CUDA_CHECK(cudaMemGetInfo(&free, &total));
    return total;
  }

  // PyTorch registers one, which frees the tensors that other processes have finished with.
  static void run_free_memory_callbacks() {
    for (const auto& key : c10::FreeCudaMemoryCallbacksRegistry()->Keys()) {
      c10::FreeCudaMemoryCallbacksRegistry()->Create(key)->Execute();
    }
  }

  Gpu* find(c10::DeviceIndex device) const {
    TORCH_CHECK(device >= 0 && !is_forked_,
                is_forked_ ? "Cannot use CUDA in a forked subprocess" : "Invalid device");
    return by_index_[static_cast<unsigned char>(device)].load(std::memory_order_acquire);
  }

  Gpu& start(c10::DeviceIndex device) {
    const std::lock_guard lock(mutex_);
    if (Gpu* const raced = find(device)) return *raced;
    // The allocator keeps it for good.
    const auto made = std::make_shared<Gpu>(device, history_);
    made->allocator.observe(made);
    made->allocator.add_free_memory_callback([&used = *made] {
      run_free_memory_callbacks();
      used.let_go_of_registered();
    });
    in_order_of_use_[count_] = made.get();
    ++count_;
    by_index_[static_cast<unsigned char>(device)] = made.get();
    return *made;
  }

  void* request(std::size_t size, c10::DeviceIndex device, cudaStream_t stream) {
    TORCH_CHECK_WITH(
        OutOfMemoryError, size <= kMaxRequest, "CUDA out of memory. Tried to allocate ",
        format_size(size),
        ".\nVerdict: oversized_request. No card is this large, so the size is probably a mistake.");
    Gpu& used = gpu(device);
    const History::Call call(history_, RecordContext::STATE);
    try {
      return registered_depth() > 0 ? used.allocate_registered(size, stream)
                                    : used.allocator.allocate(size, stream);
    } catch (const OutOfMemory& error) {
      tell_observers(error.shortage());
      C10_THROW_ERROR(OutOfMemoryError, error.what());
    }
  }

  void tell_observers(const Shortage& shortage) {
    std::unique_lock lock(mutex_);
    const std::vector<native::OutOfMemoryObserver> observers = observers_;
    lock.unlock();
    for (const native::OutOfMemoryObserver& observer : observers) {
      observer(shortage.device, shortage.request, std::min(shortage.limit, shortage.device_total),
               shortage.device_free);
    }
  }

  std::array<std::atomic<Gpu*>, kMostGpus> by_index_{};
  std::array<Gpu*, kMostGpus> in_order_of_use_{};
  std::atomic<std::size_t> count_{0};
  bool is_forked_ = false;
  std::mutex mutex_;
  std::vector<native::OutOfMemoryObserver> observers_;
};

}  // namespace caulk::torch
