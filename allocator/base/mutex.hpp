// A lock for sections that mostly last tens of nanoseconds, annotated for Clang's analysis.
//
// std::mutex pays for a second atomic exchange, to learn whether a waiter needs waking. Here
// waiters wake themselves, so unlocking is a plain store.
#pragma once

#include <algorithm>
#include <atomic>
#include <chrono>
#include <thread>

#include "absl/base/thread_annotations.h"

namespace caulk {

class ABSL_LOCKABLE Mutex {
 public:
  void lock() ABSL_EXCLUSIVE_LOCK_FUNCTION() {
    if (is_held_.exchange(true, std::memory_order_acquire)) [[unlikely]] {
      wait_and_lock();
    }
  }
  void unlock() ABSL_UNLOCK_FUNCTION() { is_held_.store(false, std::memory_order_release); }

 private:
  static constexpr int kYields = 16;
  static constexpr std::chrono::microseconds kFirstNap{10};
  static constexpr std::chrono::microseconds kLongestNap{200};

  bool try_lock() {
    return !is_held_.load(std::memory_order_relaxed) &&
           !is_held_.exchange(true, std::memory_order_acquire);
  }

  // A holder that outlasts the yields is in the driver, or has lost its core.
  [[gnu::noinline]] void wait_and_lock() {
    for (int i = 0; i < kYields; ++i) {
      std::this_thread::yield();
      if (try_lock()) return;
    }
    for (auto nap = kFirstNap; !try_lock(); nap = std::min(2 * nap, kLongestNap)) {
      std::this_thread::sleep_for(nap);
    }
  }

  std::atomic<bool> is_held_{false};
};

class ABSL_SCOPED_LOCKABLE Lock {
 public:
  explicit Lock(Mutex& mutex) ABSL_EXCLUSIVE_LOCK_FUNCTION(mutex) : mutex_(mutex) { mutex_.lock(); }
  Lock(const Lock&) = delete;
  Lock& operator=(const Lock&) = delete;
  ~Lock() ABSL_UNLOCK_FUNCTION() { mutex_.unlock(); }

 private:
  Mutex& mutex_;
};

}  // namespace caulk
