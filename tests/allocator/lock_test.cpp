#include <sys/wait.h>
#include <unistd.h>

#include <latch>
#include <mutex>
#include <thread>
#include <vector>

#include "allocator/base/nap_lock.hpp"
#include "tests/allocator/program.hpp"

namespace caulk::testing {
namespace {

// Some holders sleep, so that the others go through their yields, their naps and the queue.
TEST(NapLock, NoTwoThreadsHoldIt) {
  constexpr int kThreads = 6;
  constexpr int kRounds = 20'000;
  NapLock mutex;
  int count = 0;
  {
    std::vector<std::jthread> threads(kThreads);
    for (std::jthread& thread : threads) {
      thread = std::jthread([&] {
        for (int round = 0; round < kRounds; ++round) {
          const std::lock_guard lock(mutex);
          const int seen = count;
          if (round % 1000 == 0) std::this_thread::sleep_for(std::chrono::milliseconds(1));
          count = seen + 1;
        }
      });
    }
  }
  EXPECT_EQ(count, kThreads * kRounds);
}

// The holder stands for one that waits for the device, and then asks again with no pause at all.
TEST(NapLock, AWaiterIsPassedByNobodyWhoCameLater) {
  constexpr unsigned kWaiters = 5;
  NapLock mutex;
  std::vector<unsigned> order;
  const auto take_turn = [&](unsigned number) {
    const std::lock_guard lock(mutex);
    order.push_back(number);
  };
  {
    std::vector<std::jthread> waiters;
    mutex.lock();
    for (unsigned number = 0; number < kWaiters; ++number) {
      waiters.emplace_back(take_turn, number);
      while (mutex.queue_length() <= number) std::this_thread::yield();
    }
    mutex.unlock();
    take_turn(kWaiters);
  }
  EXPECT_THAT(order, ::testing::ElementsAre(0, 1, 2, 3, 4, kWaiters));
}

// Gives the exit status of a child that runs `body`. One that hangs is killed, and gives -1.
template <typename Body>
int status_in_child(Body body) {
  constexpr unsigned kSecondsToHang = 60;
  const pid_t child = fork();
  if (child == 0) {
    alarm(kSecondsToHang);
    _exit(body());
  }
  int status = 0;
  waitpid(child, &status, 0);
  return WIFEXITED(status) ? WEXITSTATUS(status) : -1;
}

TEST(Fork, AChildIgnoresFreesIfAnotherThreadHeldTheLock) {
  Program program("");
  Allocator& allocator = program.allocator;
  void* const block = allocator.allocate(1);
  std::latch is_held(1);
  std::latch has_forked(1);
  const std::jthread holder([&] {
    allocator.inspect([&](const std::vector<Region>&) {
      is_held.count_down();
      has_forked.wait();
    });
  });
  is_held.wait();
  const int status = status_in_child([&] {
    allocator.deallocate(block);
    // It must not claim blocks, which may be another GPU's.
    if (allocator.is_usable() || allocator.try_deallocate(block)) return 1;
    const auto refuses = throws(ErrorCode::kInternal, "forked while another thread was using it");
    return ::testing::Value([&] { return allocator.allocate(1); }, refuses) ? 0 : 1;
  });
  has_forked.count_down();
  EXPECT_EQ(status, 0);
  EXPECT_EQ(allocator.stats().frees, 0);
}

TEST(Fork, AChildGoesOnIfNobodyHeldTheLock) {
  Program program("");
  const Address block = program.allocate(1);
  const int status = status_in_child([&] {
    program.free(block);
    return program.allocate(1) == block ? 0 : 1;
  });
  EXPECT_EQ(status, 0);
}

}  // namespace
}  // namespace caulk::testing
