// A lock for sections that mostly last tens of nanoseconds.
//
// std::mutex pays for a second atomic exchange, to learn whether a waiter needs waking. Here
// waiters wake themselves, so unlocking is a plain store. It needs no library, so that the PyTorch
// adapter can use it too.
#pragma once

#include <algorithm>
#include <atomic>
#include <chrono>
#include <thread>

namespace caulk {

class NapLock {
 public:
  void lock() {
    if (is_anyone_starving() || is_held_.exchange(true, std::memory_order_acquire)) [[unlikely]] {
      wait_and_lock();
    }
  }
  void unlock() { is_held_.store(false, std::memory_order_release); }

 private:
  static constexpr int kYields = 16;
  static constexpr std::chrono::microseconds kFirstNap{10};
  static constexpr std::chrono::microseconds kLongestNap{200};

  bool try_lock() {
    return !is_held_.load(std::memory_order_relaxed) &&
           !is_held_.exchange(true, std::memory_order_acquire);
  }

  bool is_anyone_starving() const { return starving_.load(std::memory_order_relaxed) != 0; }

  // A holder that outlasts the yields is in the driver, or has lost its core.
  [[gnu::noinline]] void wait_and_lock() {
    const auto try_in_turn = [this] { return !is_anyone_starving() && try_lock(); };
    for (int i = 0; i < kYields; ++i) {
      std::this_thread::yield();
      if (try_in_turn()) return;
    }
    for (auto nap = kFirstNap; nap < 4 * kLongestNap; nap *= 2) {
      std::this_thread::sleep_for(std::min(nap, kLongestNap));
      if (try_in_turn()) return;
    }
    // It may be sleeping through every gap, so the others now let it go first. Asking for that any
    // sooner would have two busy threads take turns at the pace of their naps.
    starving_.fetch_add(1, std::memory_order_relaxed);
    while (!try_lock()) std::this_thread::sleep_for(kLongestNap);
    starving_.fetch_sub(1, std::memory_order_relaxed);
  }

  std::atomic<bool> is_held_{false};
  std::atomic<int> starving_{0};
};

}  // namespace caulk
