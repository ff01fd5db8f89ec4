// A lock for sections that mostly last tens of nanoseconds, and sometimes seconds.
//
// std::mutex pays for a second atomic exchange, to learn whether a waiter needs waking. Here
// waiters wake themselves, so unlocking is a plain store. bench/latency.cpp sets the two side by
// side.
//
// The wait is bounded. A thread that has napped for about a millisecond joins a queue. The queue is
// served in order and ahead of all newcomers, and only the thread at its head still polls.
#pragma once

#include <atomic>
#include <condition_variable>
#include <cstdint>
#include <mutex>

namespace caulk {

class NapLock {
 public:
  void lock() {
    if (queue_length() != 0 || is_held_.exchange(true, std::memory_order_acquire)) [[unlikely]] {
      wait_and_lock();
    }
  }
  void unlock() { is_held_.store(false, std::memory_order_release); }

  bool is_held() const { return is_held_.load(std::memory_order_relaxed); }
  std::uint32_t queue_length() const { return queue_length_.load(std::memory_order_relaxed); }

 private:
  bool try_lock();
  void wait_and_lock();
  void queue_and_lock();

  std::atomic<bool> is_held_{false};
  std::atomic<std::uint32_t> queue_length_{0};

  std::mutex queue_mutex_;
  std::condition_variable head_has_left_;
  // The ticket of the thread at the head of the queue. Those behind it have the next numbers.
  std::uint32_t head_ticket_ = 0;
};

}  // namespace caulk
