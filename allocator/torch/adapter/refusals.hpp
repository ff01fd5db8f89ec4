// What follows when the allocator refuses a request: a chance for Python to collect its garbage,
// and failing that overflow, or the profiler, the observers and the exception. No lock is held
// meanwhile.
#pragma once

#include <dlfcn.h>

#include <algorithm>
#include <mutex>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "allocator/torch/adapter/gpus.hpp"
#include "allocator/torch/workspaces.hpp"
#include "caulk/sizes.hpp"

namespace caulk::torch {

class Refusals {
 public:
  explicit Refusals(Gpus& gpus) : gpus_(gpus) {}

  // The calling thread's latest, for an observer to read.
  static Shortage& last_shortage() {
    thread_local Shortage shortage;
    return shortage;
  }

  // Where the calling thread's request comes from, as the rescuer has just found.
  static std::string& last_place() {
    thread_local std::string place;
    return place;
  }

  void watch_overflow(Gpu& gpu) {
    OverflowHooks hooks{.allows = may_overflow};
    hooks.before = [this, &gpu](const Shortage& shortage) {
      return before_overflow(gpu, shortage);
    };
    gpu.allocator.set_overflow_hooks(std::move(hooks));
  }

  void add_observer(native::OutOfMemoryObserver observer) {
    const std::lock_guard lock(mutex_);
    observers_.push_back(std::move(observer));
  }

  // The last three observers become the rescuer. They come by that way because PyTorch wraps an
  // observer so that it takes Python's lock, and so that a KeyboardInterrupt in it is not lost.
  void adopt_rescuer() {
    const std::lock_guard lock(mutex_);
    constexpr std::ptrdiff_t kParts = 3;
    TORCH_CHECK(std::ssize(observers_) >= kParts, "a rescuer is made of three observers");
    const auto parts = observers_.end() - kParts;
    rescuer_ = Rescuer{parts[0], parts[1], parts[2]};
    observers_.erase(parts, observers_.end());
  }

  void dismiss_rescuer() {
    const std::lock_guard lock(mutex_);
    rescuer_.reset();
  }

  // Gives what `retry` gives, if garbage made room for it, or else throws PyTorch's error.
  template <typename Retry>
  [[gnu::cold, gnu::noinline]] void* rescue_or_fail(Gpu& gpu, const OutOfMemory& error,
                                                    Retry retry) {
    const Shortage& shortage = error.shortage();
    const std::optional<Rescuer> rescuer = rescuer_if_safe(shortage);
    if (!rescuer || !frees_memory(*rescuer, gpu, shortage)) fail(gpu, error);

    gpu.statistics.discount_failure();
    void* pointer = nullptr;
    try {
      pointer = retry();
    } catch (const OutOfMemory& again) {
      fail(gpu, again);
    }
    auto undo = c10::make_scope_exit([&] { gpu.allocator.try_deallocate(pointer); });
    tell(rescuer->on_rescue, shortage);
    undo.release();
    return pointer;
  }

 private:
  struct Rescuer {
    native::OutOfMemoryObserver collect;
    native::OutOfMemoryObserver on_rescue;
    native::OutOfMemoryObserver on_overflow;
  };

  // Garbage goes before the host's memory is used.
  std::string before_overflow(const Gpu& gpu, const Shortage& shortage) {
    const std::optional<Rescuer> rescuer = rescuer_if_safe(shortage);
    if (!rescuer) return "";
    const bool is_rescued =
        frees_memory(*rescuer, gpu, shortage) && gpu.allocator.available() >= shortage.request;
    last_place().clear();
    tell(is_rescued ? rescuer->on_rescue : rescuer->on_overflow, shortage);
    return last_place();
  }

  // A finalizer that allocates must not start another collection.
  static bool& is_collecting() {
    thread_local bool flag = false;
    return flag;
  }

  // Whoever has Python's lock may be waiting for a library's own thread.
  static bool is_pythons_thread() {
    using GetState = void* (*)();
    static const auto get_state =
        reinterpret_cast<GetState>(dlsym(RTLD_DEFAULT, "PyGILState_GetThisThreadState"));
    return get_state != nullptr && get_state() != nullptr;
  }

  std::optional<Rescuer> rescuer_if_safe(const Shortage& shortage) {
    // A finalizer may make a call that spoils a capture, on any GPU.
    const bool is_capturing = shortage.during_capture ||
                              gpus_.any([](Gpu& each) { return each.pools.has_open_capture(); });
    if (is_capturing || is_collecting() || !is_pythons_thread()) return std::nullopt;
    const std::lock_guard lock(mutex_);
    return rescuer_;
  }

  static bool frees_memory(const Rescuer& rescuer, const Gpu& gpu, const Shortage& shortage) {
    is_collecting() = true;
    const auto finish = c10::make_scope_exit([] { is_collecting() = false; });
    tell(rescuer.collect, shortage);
    return gpu.allocator.stats().allocated.current < shortage.allocated + shortage.overflow;
  }

  static void tell(const native::OutOfMemoryObserver& observer, const Shortage& shortage) {
    last_shortage() = shortage;
    observer(shortage.device, shortage.request, std::min(shortage.limit, shortage.device_total),
             shortage.device_free);
  }

  [[noreturn]] void fail(const Gpu& gpu, const OutOfMemory& error) {
    // The profiler is given sizes of blocks, and every block is a multiple of this.
    constexpr std::size_t kBlockUnit = 512;
    const Shortage& shortage = error.shortage();
    c10::reportOutOfMemoryToProfiler(
        static_cast<std::int64_t>(round_up(shortage.request, kBlockUnit)), shortage.allocated,
        shortage.reserved, {c10::kCUDA, gpu.index});
    std::unique_lock lock(mutex_);
    const std::vector<native::OutOfMemoryObserver> observers = observers_;
    lock.unlock();
    for (const native::OutOfMemoryObserver& observer : observers) tell(observer, shortage);
    C10_THROW_ERROR(OutOfMemoryError, error.what());
  }

  Gpus& gpus_;
  std::mutex mutex_;
  std::vector<native::OutOfMemoryObserver> observers_;
  std::optional<Rescuer> rescuer_;
};

}  // namespace caulk::torch
