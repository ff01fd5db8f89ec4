#include "caulk/verdict.hpp"

#include "tests/allocator/program.hpp"

namespace caulk::testing {
namespace {

// On a 16,000 MiB card. Idle memory lies between live blocks.
std::string_view verdict_on(std::size_t request, std::size_t allocated, std::size_t idle,
                            std::size_t free, std::size_t limit = kUnlimited / kMiB) {
  return name_of(judge({.request = request * kMiB,
                        .allocated = allocated * kMiB,
                        .reserved = (allocated + idle) * kMiB,
                        .split_idle = idle * kMiB,
                        .device_free = free * kMiB,
                        .device_total = 16000 * kMiB,
                        .limit = limit * kMiB}));
}

TEST(Verdict, NamesTheCause) {
  EXPECT_EQ(verdict_on(16001, 0, 0, 15500), "oversized_request");
  EXPECT_EQ(verdict_on(1000, 7500, 0, 8000, 8000), "limit");
  EXPECT_EQ(verdict_on(1000, 14000, 1000, 500), "fragmentation");
  EXPECT_EQ(verdict_on(1000, 10000, 0, 500), "external");
  EXPECT_EQ(verdict_on(1000, 10000, 0, 5000), "unexplained");
  EXPECT_EQ(verdict_on(1000, 15000, 0, 500), "too_large");
}

TEST(Verdict, BlamesNothingThatWouldNotHaveMadeRoom) {
  EXPECT_EQ(verdict_on(1000, 14500, 700, 400), "too_large");
  EXPECT_EQ(verdict_on(9000, 7500, 0, 8000, 8000), "too_large");
  EXPECT_EQ(verdict_on(9000, 13000, 0, 1000), "too_large");
  EXPECT_EQ(verdict_on(1000, 14400, 0, 1010), "too_large");
  EXPECT_EQ(verdict_on(1000, 10000, 1000, 500), "external");
}

TEST(Verdict, StandsInTheErrorWithTheLargestHolders) {
  Program program("", 128 * kMiB);
  const PoolId pool = program.allocator.create_pool(PoolKind::kGraph);
  program.free(program.allocate(40 * kMiB, {}, pool));
  for (const std::size_t size : {30U, 20U, 20U, 4U, 2U}) program.allocate(size * kMiB);
  EXPECT_THAT([&] { program.allocate(30 * kMiB); },
              throws(ErrorCode::kOutOfMemory,
                     "\nVerdict: fragmentation. 40.00 MiB is idle in graph or registered pools."
                     "\nLargest holders: 2 x 20.00 MiB, 1 x 30.00 MiB, 1 x 4.00 MiB."));
}

TEST(Verdict, IsNotThatTheJobIsTooLargeWhenTheCardIsFull) {
  Program program("", 128 * kMiB);
  program.allocate(100 * kMiB);
  EXPECT_THAT(
      [&] { program.allocate(30 * kMiB); },
      throws(ErrorCode::kOutOfMemory, "\nVerdict: the card is full. One moment cannot say why"));
}

TEST(Verdict, CanBeReachedAgainFromTheRecordedRefusal) {
  struct Sink final : HistorySink {
    void record(const HistoryEvent& event) noexcept override {
      if (event.shortage != nullptr) verdicts.emplace_back(event.action, judge(*event.shortage));
    }
    std::vector<std::pair<Action, Verdict>> verdicts;
  };
  const auto sink = std::make_shared<Sink>();
  Program program("headroom=64MiB", 128 * kMiB);
  program.allocator.record_to(sink);
  program.allocate(48 * kMiB);
  EXPECT_THROW(program.allocate(32 * kMiB), OutOfMemory);
  EXPECT_THAT(sink->verdicts,
              ::testing::ElementsAre(std::pair(Action::kOutOfMemory, Verdict::kLimit)));
}

}  // namespace
}  // namespace caulk::testing
