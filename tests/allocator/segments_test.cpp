#include "tests/allocator/program.hpp"

namespace caulk::testing {
namespace {

// A small block outlives the large one whose segment it was cut from.
void request_after_a_survivor(Program& program) {
  program.free(program.allocate(400 * kMiB));
  program.allocate(4 * kMiB);
  program.allocate(402 * kMiB);
}

TEST(Segments, ASurvivorPinsASplitSegment) {
  Program program("backing=segments", 600 * kMiB);
  EXPECT_THROW(request_after_a_survivor(program), OutOfMemory);
  EXPECT_EQ(program.stats().split_idle.current, 396 * kMiB);
}

TEST(Segments, MaxSplitSizeKeepsLargeSegmentsReleasable) {
  Program program("backing=segments,max_split_size=128MiB", 600 * kMiB);
  request_after_a_survivor(program);
  EXPECT_EQ(program.reserved(), 422 * kMiB);
  EXPECT_EQ(program.stats().retries, 1);
}

TEST(Segments, AnOversizeSegmentServesARequestThatNearlyFillsIt) {
  Program program("backing=segments,max_split_size=128MiB");
  const Address block = program.allocate(400 * kMiB);
  program.free(block);
  EXPECT_NE(program.allocate(300 * kMiB), block);
  EXPECT_EQ(program.allocate(390 * kMiB), block);
}

TEST(Segments, SmallAndMediumRequestsShareSegments) {
  Program program("backing=segments");
  for (int i = 0; i < 4; ++i) {
    program.allocate(512 * kKiB);
    program.allocate(5 * kMiB);
  }
  EXPECT_EQ(program.calls(DriverCall::kAllocateSegment), 2);
  EXPECT_EQ(program.reserved(), 22 * kMiB);
}

TEST(Segments, ANearlyFullCardGivesASegmentOfJustTheSizeNeeded) {
  Program program("backing=segments", 6 * kMiB);
  program.allocate(5 * kMiB);
  EXPECT_EQ(program.reserved(), 6 * kMiB);
}

TEST(Segments, CollectionReleasesTheLongestIdleFirst) {
  Program program("backing=segments,gc_threshold=50%", 200 * kMiB);
  const Address older = program.allocate(30 * kMiB);
  const Address newer = program.allocate(30 * kMiB);
  program.free(older);
  program.free(newer);
  program.allocate(60 * kMiB);
  EXPECT_EQ(program.reserved(), 90 * kMiB);
  EXPECT_EQ(program.allocate(30 * kMiB), newer);
}

}  // namespace
}  // namespace caulk::testing
