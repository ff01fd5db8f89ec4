// Streams that are destroyed with no notice. Any use of a dead handle is a hazard, and fails a
// test.
#include "tests/allocator/program.hpp"

namespace caulk::testing {
namespace {

constexpr std::size_t kWholeCard = 64 * kMiB;

void finish(const Program& program, Stream stream) {
  const DeviceScope scope(*program.device);
  program.device->synchronize_stream(stream);
}

class ForeignStream : public ::testing::TestWithParam<const char*> {
 protected:
  void destroy() { program_.device->destroy_stream(kForeignStream); }

  Program program_{GetParam(), kWholeCard};
};

INSTANTIATE_TEST_SUITE_P(Backings, ForeignStream,
                         ::testing::Values("backing=pages", "backing=segments"));

TEST_P(ForeignStream, ItsCacheServesAnotherStream) {
  program_.free(program_.allocate(kWholeCard, kForeignStream));
  destroy();
  program_.allocate(kWholeCard, kStreamA);
  EXPECT_EQ(program_.device->report().host_waits, 0);
}

TEST_P(ForeignStream, OnAnOldDriverThatTakesAWaitForTheDevice) {
  Program program(GetParam(), {.capacity = kWholeCard, .can_record_all = false});
  program.free(program.allocate(kWholeCard, kForeignStream));
  program.device->destroy_stream(kForeignStream);
  program.allocate(kWholeCard, kStreamA);
  EXPECT_EQ(program.device->report().host_waits, 1);
}

TEST_P(ForeignStream, NoMissBreaksTheUnannouncedCaptureOfAKeptStream) {
  for (const Stream requester : {kStreamB, kForeignStream}) {
    program_.free(program_.allocate(kWholeCard * 3 / 4, requester));
    program_.device->begin_capture(kStreamA, CaptureMode::kRelaxed);
    EXPECT_THAT([&] { program_.allocate(kWholeCard - 2 * kMiB); },
                throws(ErrorCode::kOutOfMemory, "capture"));
    EXPECT_TRUE(program_.device->end_capture(kStreamA));
    program_.free(program_.allocate(kWholeCard - 2 * kMiB));
  }
}

TEST_P(ForeignStream, OnAnOldDriverOnePassingErrorFailsNoLaterRequest) {
  for (const DriverCall call :
       {DriverCall::kPushContext, DriverCall::kQueryCapture, DriverCall::kRecordEvent}) {
    Program program(GetParam(), {.capacity = kWholeCard, .can_record_all = false});
    const Address block = program.allocate(kWholeCard);
    program.device->inject_failure(call, 0, InjectedError::kUnknown);
    program.share(block, kForeignStream);
    program.free(block);
    program.device->destroy_stream(kForeignStream);
    EXPECT_EQ(program.allocate(kWholeCard), block);
  }
}

TEST_P(ForeignStream, ItsBlockMayOutliveIt) {
  const Address block = program_.allocate(kWholeCard, kForeignStream);
  destroy();
  program_.free(block);
  program_.allocator.empty_cache();
  EXPECT_EQ(program_.reserved(), 0);
}

TEST_P(ForeignStream, ItMayBeGoneBeforeABlockThatItSharedIsFreed) {
  const Address block = program_.allocate(kWholeCard / 4);
  program_.share(block, kForeignStream);
  destroy();
  program_.free(block);
  EXPECT_NE(program_.allocate(kWholeCard / 4), block);
  program_.let_time_pass();
  EXPECT_EQ(program_.allocate(kWholeCard / 4), block);
  EXPECT_EQ(program_.device->report().host_waits, 0);
}

TEST_P(ForeignStream, AGapBetweenItsBlocksIsLent) {
  program_.allocate(kWholeCard - 2 * kMiB);
  program_.allocate(kMiB, kForeignStream);
  program_.free(program_.allocate(kMiB, kForeignStream));
  destroy();
  EXPECT_NO_THROW(program_.allocate(kMiB, kStreamA));
}

TEST_P(ForeignStream, AFreeDuringItsCaptureLeavesTheCaptureWhole) {
  const Address block = program_.allocate(kMiB);
  program_.device->begin_capture(kForeignStream, CaptureMode::kGlobal);
  program_.share(block, kForeignStream);
  program_.free(block);
  program_.allocate(4 * kMiB, kForeignStream);
  EXPECT_TRUE(program_.device->end_capture(kForeignStream));
}

// The new stream's events finish at once, and must not be taken for the old one's.
TEST(ForeignStreams, AnHeirToTheHandleProvesNothing) {
  Program program("", kGiB);
  const PoolId pool = program.allocator.create_pool();
  program.free(program.allocate(8 * kMiB, kForeignStream, pool));
  program.allocator.release_pool(pool);
  program.device->destroy_stream(kForeignStream);
  program.device->launch(kForeignStream);
  finish(program, kForeignStream);
  for (int i = 0; i < 3; ++i) program.allocate(8 * kMiB, kStreamA);
  EXPECT_EQ(program.calls(DriverCall::kUnmap), 0);
}

TEST(ForeignStreams, NorDoesItForASharedBlockOnceItIsKeptOrRetired) {
  for (const auto trust : {&Allocator::keep_stream, &Allocator::retire_stream}) {
    Program program("");
    const Address block = program.allocate(4 * kMiB);
    program.share(block, kForeignStream);
    program.device->destroy_stream(kForeignStream);
    program.device->launch(kForeignStream);
    (program.allocator.*trust)(kForeignStream);
    program.free(block);
    finish(program, kForeignStream);
    EXPECT_NE(program.allocate(4 * kMiB), block);
  }
}

TEST(ForeignStreams, AMissSparesTheCaptureOfAKeptStream) {
  Program program("");
  const Address block = program.allocate(4 * kMiB);
  program.share(block, kForeignStream);
  program.free(block);
  program.device->begin_capture(kStreamA, CaptureMode::kThreadLocal);
  program.allocate(8 * kMiB);
  EXPECT_TRUE(program.device->end_capture(kStreamA));
}

TEST(ForeignStreams, OnAnOldDriverABorrowedGapMayOutliveTheBorrower) {
  Program program("", {.capacity = 2 * kMiB, .can_record_all = false});
  program.allocate(kMiB);
  const Address guest = program.allocate(kMiB, kForeignStream);
  program.device->destroy_stream(kForeignStream);
  program.free(guest);
  EXPECT_EQ(program.allocate(kMiB), guest);
}

TEST(ForeignStreams, OnAnOldDriverASharedBlockIsFencedAtItsFree) {
  Program program("", {.can_record_all = false});
  const Address block = program.allocate(4 * kMiB);
  program.share(block, kForeignStream);
  program.free(block);
  program.device->destroy_stream(kForeignStream);
  program.let_time_pass();
  EXPECT_EQ(program.allocate(4 * kMiB), block);
}

TEST(ForeignStreams, TheirIdlePagesGoBeforeTheReserve) {
  Program program("", 10000 * kMiB);
  program.free(program.allocate(9700 * kMiB, kForeignStream));
  program.device->destroy_stream(kForeignStream);
  program.allocate(250 * kMiB);
  EXPECT_GE(program.device->peek_memory().free, 200 * kMiB);
}

}  // namespace
}  // namespace caulk::testing
