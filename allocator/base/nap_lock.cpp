#include "allocator/base/nap_lock.hpp"

#include <algorithm>
#include <chrono>
#include <thread>

namespace caulk {
namespace {

// These outlast any fast path. A holder that takes longer is in the driver, or has lost its core.
constexpr int kYields = 16;
constexpr std::chrono::microseconds kFirstNap{10};
// The most that the lock can lie free while a thread waits. It is about one call to cuMemAlloc.
constexpr std::chrono::microseconds kLongestNap{200};

}  // namespace

bool NapLock::try_lock() {
  return !is_held() && !is_held_.exchange(true, std::memory_order_acquire);
}

void NapLock::wait_and_lock() {
  const auto try_in_turn = [this] { return queue_length() == 0 && try_lock(); };
  for (int i = 0; i < kYields; ++i) {
    std::this_thread::yield();
    if (try_in_turn()) return;
  }
  for (auto nap = kFirstNap; nap < 4 * kLongestNap; nap *= 2) {
    std::this_thread::sleep_for(std::min(nap, kLongestNap));
    if (try_in_turn()) return;
  }
  // This thread may be sleeping through every gap. Queueing any sooner would have two busy threads
  // take turns at the pace of their naps.
  queue_and_lock();
}

void NapLock::queue_and_lock() {
  std::unique_lock queue(queue_mutex_);
  const std::uint32_t ticket = head_ticket_ + queue_length_++;
  head_has_left_.wait(queue, [&] { return head_ticket_ == ticket; });
  queue.unlock();

  while (!try_lock()) std::this_thread::sleep_for(kLongestNap);

  queue.lock();
  ++head_ticket_;
  --queue_length_;
  head_has_left_.notify_all();
}

}  // namespace caulk
