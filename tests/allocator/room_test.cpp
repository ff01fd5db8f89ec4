// What the allocator leaves of the card to others, and how far it trusts the driver's figure.
#include "tests/allocator/program.hpp"

namespace caulk::testing {
namespace {

std::size_t free_on_card(const Program& program) { return program.device->peek_memory().free; }

Address take_from_card(const Program& program, std::size_t size) {
  const DeviceScope scope(*program.device);
  return program.device->allocate_segment(size).value_or(Address{});
}

struct ReserveCase {
  std::size_t size = 0;
  std::size_t reserve = 0;
};

class Reserve : public ::testing::TestWithParam<ReserveCase> {};

INSTANTIATE_TEST_SUITE_P(Cards, Reserve,
                         ::testing::Values(ReserveCase{80 * kGiB, kGiB},
                                           ReserveCase{10000 * kMiB, 200 * kMiB}));

TEST_P(Reserve, StaysWhileIdlePagesServeEvenThoseOfBusyStreams) {
  const auto [card, reserve] = GetParam();
  Program program("", card);
  for (std::uintptr_t stream = 1; stream <= 40; ++stream) {
    program.free(
        program.allocate(card / 16 + stream * 3 * kMiB, Stream::from_handle(stream << 12)));
    ASSERT_GE(free_on_card(program), reserve);
  }
  EXPECT_LT(free_on_card(program), 2 * reserve);
}

TEST_P(Reserve, IsTakenWhenNothingElseServes) {
  const auto [card, reserve] = GetParam();
  Program program("", card);
  program.allocate(card - reserve);
  program.allocate(reserve);
  EXPECT_EQ(free_on_card(program), 0);
  EXPECT_EQ(program.stats().retries, 0);
}

TEST_P(Reserve, IsMeasuredAfterWhatOthersHaveTaken) {
  const auto [card, reserve] = GetParam();
  Program program("", card);
  program.free(program.allocate(card / 4, kStreamA));
  ASSERT_NE(take_from_card(program, card / 4 * 3 - reserve), Address{});
  for (int i = 0; i < 50; ++i) program.allocate(card / 400);
  EXPECT_GE(free_on_card(program), reserve / 2);
}

TEST(Room, IsSeldomAskedFor) {
  Program program("", 80 * kGiB);
  for (int i = 0; i < 1000; ++i) program.allocate(4 * kMiB);
  EXPECT_LT(program.calls(DriverCall::kMemoryInfo), 20);
  EXPECT_GT(price_us(DriverCall::kMemoryInfo), 0);
}

TEST(Room, ThatOthersTookUnseenIsMadeUpFromIdlePages) {
  Program program("", 80 * kGiB);
  program.free(program.allocate(128 * kMiB, kStreamA));
  ASSERT_NE(take_from_card(program, 80 * kGiB - 168 * kMiB), Address{});
  program.allocate(168 * kMiB);
  EXPECT_EQ(free_on_card(program), 0);
}

TEST(Room, ThatOthersGaveBackIsUsedBeforeABusyStreamIsWaitedFor) {
  Program program("", 80 * kGiB);
  const Address foreign = take_from_card(program, 78 * kGiB);
  program.free(program.allocate(768 * kMiB, kStreamA));
  {
    const DeviceScope scope(*program.device);
    program.device->free_segment(foreign);
  }
  program.allocate(512 * kMiB, kStreamB);
  EXPECT_EQ(program.calls(DriverCall::kOrderAfter), 0);
}

// The most that is reserved for one block at a time, each on a new stream.
std::size_t reserved_over_streams(const char* options, bool do_streams_finish) {
  Program program(options, 80 * kGiB);
  program.allocate(kGiB);
  for (std::uintptr_t number = 1; number <= 30; ++number) {
    const Stream stream = Stream::from_handle(number << 12);
    program.allocator.keep_stream(stream);
    program.free(program.allocate(kGiB, stream));
    if (do_streams_finish) program.let_time_pass();
  }
  EXPECT_EQ(program.calls(DriverCall::kOrderAfter) + program.device->report().host_waits, 0);
  return program.stats().reserved.peak;
}

TEST(Slack, IsHalfOfThePeakUnlessItIsSet) {
  EXPECT_EQ(reserved_over_streams("", true), 3 * kGiB);
  EXPECT_LE(reserved_over_streams("max_slack=10%", true), 2 * kGiB + 2 * kGiB / 10);
  EXPECT_EQ(reserved_over_streams("max_slack=unlimited", true), 31 * kGiB);
}

TEST(Slack, IsNeverKeptByWaiting) {
  EXPECT_EQ(reserved_over_streams("", false), 31 * kGiB);
  EXPECT_EQ(reserved_over_streams("backing=segments", true), 31 * kGiB);
}

TEST(Slack, LetsATinyJobKeepAPageInEachBand) {
  Program program("");
  const auto step = [&] {
    for (const std::size_t size : {kKiB, 2 * kMiB, 10 * kMiB}) program.free(program.allocate(size));
  };
  step();
  const std::uint64_t calls = program.calls(DriverCall::kPushContext);
  step();
  EXPECT_EQ(program.calls(DriverCall::kPushContext), calls);
}

class FileCache : public ::testing::TestWithParam<const char*> {};

INSTANTIATE_TEST_SUITE_P(Options, FileCache,
                         ::testing::Values("", "page_size=16MiB", "backing=segments"));

TEST_P(FileCache, CausesNoRefusal) {
  Program program(GetParam(), {.capacity = 16 * kGiB, .file_cache = 10 * kGiB});
  program.allocate(8 * kGiB);
  program.allocate(7 * kGiB, kStreamA);
  program.allocate(kKiB);
  EXPECT_THROW(program.allocate(kGiB), OutOfMemory);
}

TEST(Room, HiddenByTheFileCacheStillLeavesTheHeadroom) {
  Program program("headroom=2GiB", {.capacity = 16 * kGiB, .file_cache = 10 * kGiB});
  ASSERT_NE(take_from_card(program, kGiB), Address{});
  program.allocate(13 * kGiB);
  EXPECT_THROW(program.allocate(kKiB), OutOfMemory);
}

TEST(Room, HiddenByTheFileCacheServesACapture) {
  Program program("", {.capacity = 16 * kGiB, .file_cache = 10 * kGiB});
  program.device->begin_capture(kStreamA, CaptureMode::kGlobal);
  program.allocate(8 * kGiB, kStreamA);
  EXPECT_TRUE(program.device->end_capture(kStreamA));
}

}  // namespace
}  // namespace caulk::testing
