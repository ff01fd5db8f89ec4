// What follows when the allocator refuses a request: a chance for Python to collect its garbage,
// and failing that overflow, or the profiler, the observers and the exception. No lock is held
// meanwhile.
#pragma once

#include <dlfcn.h>

#include <algorithm>
#include <cstdint>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <thread>
#include <utility>
#include <vector>

#include "allocator/torch/adapter/gpus.hpp"
#include "allocator/torch/workspaces.hpp"
#include "caulk/sizes.hpp"

namespace caulk::torch {

// Why the rescuer is called. python/caulk/_allocator/rescue.py has the same numbers.
enum class RescueEvent : std::uint8_t { kCollect, kRescue, kOverflow, kFailure };

class Refusals {
 public:
  explicit Refusals(Gpus& gpus) : gpus_(gpus) {}

  void watch_overflow(Gpu& gpu) {
    OverflowHooks hooks{.allows = may_overflow};
    hooks.before = [this, &gpu](const Shortage& shortage) {
      return before_overflow(gpu, shortage);
    };
    gpu.allocator.set_overflow_hooks(std::move(hooks));
  }

  void add_observer(native::OutOfMemoryObserver observer) {
    const std::lock_guard lock(mutex_);
    if (rescuers_thread_ == std::this_thread::get_id()) {
      rescuer_ = std::move(observer);
      rescuers_thread_.reset();
    } else {
      observers_.push_back(std::move(observer));
    }
  }

  // The observer that this thread attaches next is the rescuer. It comes as an observer because
  // PyTorch wraps one so that it takes Python's lock, and so that its exceptions reach the program.
  void expect_rescuer() {
    const std::lock_guard lock(mutex_);
    rescuers_thread_ = std::this_thread::get_id();
  }

  void dismiss_rescuer() {
    const std::lock_guard lock(mutex_);
    rescuer_.reset();
  }

  // Gives a block for the refused request, if garbage made room for it, or else throws PyTorch's
  // error.
  [[gnu::cold, gnu::noinline]] void* rescue_or_fail(Gpu& gpu, cudaStream_t stream,
                                                    const Shortage& shortage) {
    const std::optional<Rescuer> rescuer = rescuer_if_safe(shortage);
    if (!rescuer || !frees_memory(*rescuer, gpu, shortage)) fail(gpu, shortage);

    gpu.statistics.discount_failure();
    std::unique_ptr<Shortage> again;
    void* const pointer = gpu.try_allocate(shortage.request, stream, again);
    if (again) fail(gpu, *again);
    auto undo = c10::make_scope_exit([&] { gpu.allocator.try_deallocate(pointer); });
    notify(*rescuer, RescueEvent::kRescue, shortage);
    undo.release();
    return pointer;
  }

 private:
  // In place of an observer's three sizes it takes the event, and the addresses of the `Shortage`
  // and of a string for the request's place in the program.
  using Rescuer = native::OutOfMemoryObserver;

  // Garbage goes before the host's memory is used.
  std::string before_overflow(const Gpu& gpu, const Shortage& shortage) {
    const std::optional<Rescuer> rescuer = rescuer_if_safe(shortage);
    if (!rescuer) return "";
    const bool is_rescued =
        frees_memory(*rescuer, gpu, shortage) && gpu.allocator.available() >= shortage.request;
    return notify(*rescuer, is_rescued ? RescueEvent::kRescue : RescueEvent::kOverflow, shortage);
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
    notify(rescuer, RescueEvent::kCollect, shortage);
    return gpu.allocator.stats().allocated.current < shortage.allocated + shortage.overflow;
  }

  // Gives the request's place, if the rescuer has set it.
  static std::string notify(const Rescuer& rescuer, RescueEvent event, const Shortage& shortage) {
    std::string place;
    rescuer(shortage.device, static_cast<std::size_t>(event),
            reinterpret_cast<std::uintptr_t>(&shortage), reinterpret_cast<std::uintptr_t>(&place));
    return place;
  }

  [[noreturn]] void fail(const Gpu& gpu, const Shortage& shortage) {
    // The profiler is given sizes of blocks, and every block is a multiple of this.
    constexpr std::size_t kBlockUnit = 512;
    c10::reportOutOfMemoryToProfiler(
        static_cast<std::int64_t>(round_up(shortage.request, kBlockUnit)), shortage.allocated,
        shortage.reserved, {c10::kCUDA, gpu.index});
    std::unique_lock lock(mutex_);
    const std::vector<native::OutOfMemoryObserver> observers = observers_;
    const std::optional<Rescuer> rescuer = rescuer_;
    lock.unlock();
    // The figures are for an observer. With none, a failure must not wait for Python's lock.
    if (rescuer && !observers.empty()) notify(*rescuer, RescueEvent::kFailure, shortage);
    for (const native::OutOfMemoryObserver& observer : observers) {
      observer(shortage.device, shortage.request, std::min(shortage.limit, shortage.device_total),
               shortage.device_free);
    }
    C10_THROW_ERROR(OutOfMemoryError, OutOfMemory(shortage).what());
  }

  Gpus& gpus_;
  std::mutex mutex_;
  std::vector<native::OutOfMemoryObserver> observers_;
  std::optional<Rescuer> rescuer_;
  std::optional<std::thread::id> rescuers_thread_;
};

}  // namespace caulk::torch
