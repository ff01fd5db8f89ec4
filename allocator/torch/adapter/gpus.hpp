// The GPUs that PyTorch has used. Finding one takes no lock, and none is ever destroyed.
#pragma once

#include <array>
#include <atomic>
#include <functional>
#include <memory>
#include <mutex>
#include <utility>

#include "allocator/torch/adapter/gpu.hpp"
#include "allocator/torch/adapter/history_feed.hpp"
#include "allocator/torch/adapter/recorder_feed.hpp"

namespace caulk::torch {

class Gpus {
 public:
  // `prepare` is called on each GPU before its first use.
  Gpus(History& history, std::function<void(Gpu&)> prepare)
      : history_(history), prepare_(std::move(prepare)) {}

  void set_visible_count(int count) { is_only_one_visible_ = count == 1; }

  // The calling thread's. Asking CUDA takes a fifth of a request's time, so it is not asked when
  // there is only one answer.
  c10::DeviceIndex current() const {
    return is_only_one_visible_.load(std::memory_order_relaxed) ? c10::DeviceIndex{0} : ask_cuda();
  }

  // Null for a GPU that is not in use: asking about one must not create a context on it.
  Gpu* find(c10::DeviceIndex device) const {
    if (device < 0 || is_forked_) refuse();
    return by_index_[static_cast<unsigned char>(device)].load(std::memory_order_acquire);
  }

  Gpu& operator[](c10::DeviceIndex device) {
    Gpu* const used = find(device);
    return used != nullptr ? *used : start(device);
  }

  template <typename Test>
  bool any(Test test) {
    for (std::size_t i = 0, count = count_.load(std::memory_order_acquire); i < count; ++i) {
      if (test(*in_order_of_use_[i])) return true;
    }
    return false;
  }

  // For a pointer of Caulk's, it runs `test` on no GPU but the owner. Another's lock may be held
  // across a wait for a collective, which in turn waits for the calling thread.
  template <typename Test>
  bool any_owner(const void* pointer, Test test) {
    // Most processes use one GPU, however many they see.
    if (count_.load(std::memory_order_acquire) == 1) [[likely]] {
      return test(*in_order_of_use_[0]);
    }
    return any_owner_of_several(pointer, test);
  }

  template <typename Body>
  void for_each(Body body) {
    any([&](Gpu& each) { return body(each), false; });
  }

  // Call it when the history's settings change. While nothing wants the allocators' events, they
  // are spared making them.
  void follow_history() {
    if (is_forked_) return;
    const std::lock_guard lock(mutex_);
    const bool is_wanted = history_.is_wanted();
    if (is_feeding_history_ == is_wanted) return;
    for_each([&](Gpu& each) { feed_history(each, is_wanted); });
    is_feeding_history_ = is_wanted;
  }

  // Call it once, when the flight recorder has started.
  void follow_recorder() {
    const std::lock_guard lock(mutex_);
    history_.note_recorder();
    for_each(feed_recorder);
    feed_recorder_with_scopes();
  }

  // CUDA does not work in a forked child, and another thread may have held a lock.
  void abandon_after_fork() { is_forked_ = true; }
  bool is_forked() const { return is_forked_; }

 private:
  // Every value of a c10::DeviceIndex that is not negative.
  static constexpr std::size_t kMostGpus = 128;

  template <typename Test>
  [[gnu::noinline]] bool any_owner_of_several(const void* pointer, Test test) {
    return any([&](Gpu& each) { return each.allocator.may_own(pointer) && test(each); });
  }

  static c10::DeviceIndex ask_cuda() {
    c10::DeviceIndex device = 0;
    const cudaError_t error = c10::cuda::GetDevice(&device);
    // PyTorch's check is long even when it passes.
    if (error != cudaSuccess) check(error);
    return device;
  }

  [[gnu::cold, gnu::noinline]] static void check(cudaError_t error) { C10_CUDA_CHECK(error); }

  [[noreturn, gnu::cold, gnu::noinline]] void refuse() const {
    C10_THROW_ERROR(Error,
                    is_forked_ ? "Cannot use CUDA in a forked subprocess" : "Invalid device");
  }

  [[gnu::cold, gnu::noinline]] Gpu& start(c10::DeviceIndex device) {
    const std::lock_guard lock(mutex_);
    if (Gpu* const raced = find(device)) return *raced;
    Gpu& made = *new Gpu(device);
    prepare_(made);
    feed_history(made, is_feeding_history_);
    if (history_.has_recorder()) feed_recorder(made);
    in_order_of_use_[count_] = &made;
    ++count_;
    by_index_[static_cast<unsigned char>(device)] = &made;
    return made;
  }

  void feed_history(Gpu& gpu, bool is_wanted) const {
    gpu.allocator.remove_sink(gpu.history_feed);
    gpu.history_feed = is_wanted ? std::make_shared<HistoryFeed>(history_, gpu.pools) : nullptr;
    HistoryFeed::attach(gpu.allocator, gpu.history_feed);
  }

  bool is_forked_ = false;
  std::atomic<bool> is_only_one_visible_{false};
  std::atomic<std::size_t> count_{0};
  std::array<Gpu*, kMostGpus> in_order_of_use_{};
  std::array<std::atomic<Gpu*>, kMostGpus> by_index_{};
  History& history_;
  const std::function<void(Gpu&)> prepare_;
  // Taken before an allocator's lock.
  std::mutex mutex_;
  bool is_feeding_history_ = false;
};

}  // namespace caulk::torch
