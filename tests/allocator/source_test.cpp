// Pools whose segments come from the program.
#include <atomic>
#include <thread>
#include <vector>

#include "caulk/verdict.hpp"
#include "tests/allocator/device_source.hpp"
#include "tests/allocator/program.hpp"

namespace caulk::testing {
namespace {

class Sources : public ::testing::TestWithParam<std::string> {};
INSTANTIATE_TEST_SUITE_P(Backings, Sources, ::testing::Values("backing=pages", "backing=segments"));

TEST_P(Sources, TheirSegmentsAreReservedButOutsideTheLimit) {
  Program program(GetParam() + ",limit=64MiB", kGiB);
  const PoolId pool = program.allocator.create_pool(std::make_shared<DeviceSource>(program.device));
  program.allocate(200 * kMiB, {}, pool);
  EXPECT_EQ(program.allocator.available(), 64 * kMiB);
  program.allocate(64 * kMiB);
  EXPECT_EQ(program.reserved(), 264 * kMiB);
  EXPECT_THAT([&] { program.allocate(2 * kMiB); },
              throws(ErrorCode::kOutOfMemory, "Verdict: limit"));
}

TEST_P(Sources, ACardThatTheyFillIsNotBlamedOnTheLimit) {
  Program program(GetParam() + ",limit=512MiB", kGiB);
  const PoolId pool = program.allocator.create_pool(std::make_shared<DeviceSource>(program.device));
  program.allocate(1000 * kMiB, {}, pool);
  Shortage shortage;
  try {
    program.allocate(100 * kMiB);
  } catch (const OutOfMemory& error) {
    shortage = error.shortage();
  }
  EXPECT_EQ(shortage.on_loan, 1000 * kMiB);
  // Had the driver refused a request that fits what is free, the limit would still have had room.
  shortage.request = 2 * kMiB;
  EXPECT_NE(judge(shortage), Verdict::kLimit);
}

TEST_P(Sources, IdleSegmentsGoBackOnceThePoolIsReleased) {
  Program program(GetParam());
  const auto source = std::make_shared<DeviceSource>(program.device);
  const PoolId pool = program.allocator.create_pool(source);
  program.free(program.allocate(30 * kMiB, {}, pool));
  program.allocator.empty_cache();
  EXPECT_EQ(source->lent.size(), 1);
  program.allocator.release_pool(pool);
  program.allocator.empty_cache();
  EXPECT_THAT(source->lent, ::testing::IsEmpty());
  EXPECT_EQ(source.use_count(), 1);
}

TEST_P(Sources, TheAllocatorsEndReturnsEverySegment) {
  const auto device = SimulatedDevice::create();
  const auto source = std::make_shared<DeviceSource>(device);
  {
    Allocator allocator(device, Options::parse(GetParam()));
    const PoolId pool = allocator.create_pool(source);
    for (const std::size_t size : {kKiB, 3 * kMiB, 30 * kMiB})
      EXPECT_NE(allocator.allocate(size, {}, pool), nullptr);
    EXPECT_EQ(source->lent.size(), 3);
  }
  EXPECT_THAT(source->lent, ::testing::IsEmpty());
  EXPECT_EQ(device->report().used, 0);
}

TEST_P(Sources, CallbacksRunBeforeARequestFailsAndMaySaveIt) {
  Program program(GetParam(), 64 * kMiB);
  const PoolId pool = program.allocator.create_pool(std::make_shared<DeviceSource>(program.device));
  Address garbage = program.allocate(48 * kMiB);
  int runs = 0;
  program.allocator.add_free_memory_callback([&] {
    if (++runs == 1) program.free(garbage);
  });
  program.allocate(48 * kMiB, {}, pool);
  EXPECT_THROW(program.allocate(48 * kMiB, {}, pool), OutOfMemory);
  EXPECT_EQ(runs, 2);
}

TEST_P(Sources, AReleasedPoolsPendingSegmentGoesBackBeforeARequestFails) {
  Program program(GetParam(), 64 * kMiB);
  const PoolId pool = program.allocator.create_pool(std::make_shared<DeviceSource>(program.device));
  const Address block = program.allocate(48 * kMiB, {}, pool);
  program.share(block, kStreamA);
  program.free(block);
  program.allocator.release_pool(pool);
  program.allocate(48 * kMiB);
}

TEST(SourcesAndThreads, NoThreadTakesAnothersLoan) {
  Program program("");
  const PoolId pool = program.allocator.create_pool(std::make_shared<DeviceSource>(program.device));
  std::atomic<int> refusals{0};
  std::vector<std::thread> threads(4);
  for (std::thread& thread : threads) {
    thread = std::thread([&] {
      for (int i = 0; i < 5000; ++i) {
        try {
          static_cast<void>(program.allocator.allocate(16 * kMiB, {}, pool));
        } catch (const OutOfMemory&) {
          ++refusals;
        }
      }
    });
  }
  for (std::thread& thread : threads) thread.join();
  EXPECT_EQ(refusals, 0);
}

}  // namespace
}  // namespace caulk::testing
