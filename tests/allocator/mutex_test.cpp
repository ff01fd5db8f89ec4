#include "allocator/base/mutex.hpp"

#include <gtest/gtest.h>

#include <thread>
#include <vector>

namespace caulk {
namespace {

// Some holders sleep, so that the others go through their yields and their naps.
TEST(Mutex, NoTwoThreadsHoldIt) {
  constexpr int kThreads = 6;
  constexpr int kRounds = 20'000;
  Mutex mutex;
  int count = 0;
  {
    std::vector<std::jthread> threads(kThreads);
    for (std::jthread& thread : threads) {
      thread = std::jthread([&] {
        for (int round = 0; round < kRounds; ++round) {
          const Lock lock(mutex);
          const int seen = count;
          if (round % 1000 == 0) std::this_thread::sleep_for(std::chrono::milliseconds(1));
          count = seen + 1;
        }
      });
    }
  }
  EXPECT_EQ(count, kThreads * kRounds);
}

}  // namespace
}  // namespace caulk
