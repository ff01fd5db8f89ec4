// The sizes of pages under default options, and what moving them costs.
#include <algorithm>
#include <vector>

#include "tests/allocator/program.hpp"

namespace caulk::testing {
namespace {

using ::testing::Each;
using ::testing::ElementsAre;

// In MiB.
std::vector<std::size_t> pages_under(const Program& program, Address block, std::size_t size) {
  std::vector<std::size_t> pages;
  for (Address at = block; at < block + size; at = program.device->mapping_at(at).end) {
    pages.push_back(program.device->mapping_at(at).size() / kMiB);
  }
  return pages;
}

std::vector<std::size_t> pages_for(Program& program, std::size_t size, Stream stream = {}) {
  return pages_under(program, program.allocate(size, stream), size);
}

std::size_t largest_page_for(Program& program, std::size_t size) {
  return std::ranges::max(pages_for(program, size));
}

TEST(CutPages, FitTheRequestAndPartTheUnitThatItShares) {
  Program program("");
  EXPECT_THAT(pages_for(program, 100 * kMiB), ElementsAre(100));
  EXPECT_THAT(pages_for(program, 300 * kMiB), ElementsAre(100, 100, 100));
  EXPECT_THAT(pages_for(program, 25 * kMiB), ElementsAre(24, 2));
  EXPECT_THAT(pages_for(program, 11 * kMiB), ElementsAre(2, 10));
  EXPECT_THAT(pages_for(program, kKiB), ElementsAre(2));
  EXPECT_EQ(program.reserved(), 438 * kMiB);
}

TEST(CutPages, GrowFinerAsTheCardFills) {
  Program program("", 32 * kGiB);
  EXPECT_EQ(largest_page_for(program, 16 * kGiB), 64);
  EXPECT_EQ(largest_page_for(program, 14 * kGiB), 32);
  EXPECT_EQ(largest_page_for(program, kGiB), 16);
  Program small_card("", kGiB);
  EXPECT_EQ(largest_page_for(small_card, 512 * kMiB), 4);
  Program frugal("max_slack=1%", 80 * kGiB);
  EXPECT_EQ(largest_page_for(frugal, kGiB), 8);
}

TEST(CutPages, AreLargerBelowAPeakThatIsKnownToFit) {
  Program program("", 8 * kGiB);
  const Address first = program.allocate(6 * kGiB);
  EXPECT_THAT(pages_under(program, first, 6 * kGiB), Each(16));
  program.free(first);
  program.allocator.empty_cache();
  EXPECT_THAT(pages_for(program, 6 * kGiB), Each(64));
  EXPECT_THAT(pages_for(program, kGiB), Each(4));
}

TEST(CutPages, AreAllOneSizeIfThatIsAskedFor) {
  Program program("page_size=8MiB", 64 * kMiB);
  std::vector<Address> small(64);
  for (Address& block : small) block = program.allocate(kMiB);
  for (const Address block : small) program.free(block);
  EXPECT_THAT(pages_for(program, 25 * kMiB), ElementsAre(8, 8, 8, 8));
}

TEST(CutPages, StrandAtMostTwoUnitsOfAHole) {
  constexpr std::size_t kHoles = 40;
  Program program("");
  std::vector<Address> holes(kHoles);
  for (Address& hole : holes) {
    program.allocate(101 * kMiB + 512 * kKiB);
    hole = program.allocate(25 * kMiB);
  }
  for (const Address hole : holes) program.free(hole);
  EXPECT_LT(program.stats().split_idle.current, kHoles * 2 * kMiB);
  program.allocator.empty_cache();
  EXPECT_EQ(program.reserved(),
            program.stats().allocated.current + program.stats().split_idle.current);
}

TEST(CutPages, ALargeIdleOneIsCutUpOnAFullCard) {
  Program program("limit=32GiB");
  const Address temporary = program.allocate(64 * kMiB, kStreamA);
  ASSERT_THAT(pages_under(program, temporary, 64 * kMiB), ElementsAre(64));
  program.allocate(32 * kGiB - 64 * kMiB);
  program.free(temporary);
  for (std::uintptr_t stream = 1; stream <= 8; ++stream) {
    EXPECT_THAT(pages_for(program, 8 * kMiB, Stream::from_handle(stream << 12)), ElementsAre(8));
  }
  EXPECT_EQ(program.calls(DriverCall::kReleasePage), 1);
}

TEST(CutPages, SmallOnesThatKeepMovingAreMerged) {
  constexpr std::size_t kAll = 256 * kMiB;
  Program program("limit=258MiB");
  program.allocate(kKiB);
  std::vector<std::vector<std::size_t>> pages;
  for (std::uintptr_t number = 1; number <= 8; ++number) {
    const Stream stream = Stream::from_handle(number << 12);
    program.allocator.keep_stream(stream);
    const Address block = program.allocate(kAll, stream);
    pages.push_back(pages_under(program, block, kAll));
    program.free(block);
    // The free of a shared block places a fence, which later shows the stream to be done.
    const Address shared = program.allocate(kKiB);
    program.share(shared, stream);
    program.free(shared);
    program.let_time_pass();
  }
  EXPECT_THAT(pages[1], Each(4));
  EXPECT_THAT(pages.back(), Each(16));
  EXPECT_EQ(program.device->report().host_waits, 0);
}

TEST(CutPages, MoveBackForNothing) {
  Program program("limit=1GiB");
  const auto step = [&] {
    for (const Stream stream : {kStreamA, kStreamB}) {
      const Address first = program.allocate(333 * kMiB, stream);
      const Address second = program.allocate(691 * kMiB, stream);
      program.free(first);
      program.free(second);
    }
  };
  step();
  step();
  const std::uint64_t maps = program.calls(DriverCall::kMap);
  for (int i = 0; i < 10; ++i) step();
  EXPECT_EQ(program.calls(DriverCall::kMap), maps);
}

// The driver's calls stand for the work here: each stream that is looked at is asked about.
TEST(CutPages, AMissLooksAtNoMoreStreamsThanItNeeds) {
  constexpr std::size_t kStreams = 2000;
  Program program("limit=8000MiB");
  std::vector<Address> blocks;
  for (std::uintptr_t stream = 1; stream <= kStreams; ++stream) {
    blocks.push_back(program.allocate(4 * kMiB, Stream::from_handle(stream << 12)));
  }
  for (const Address block : blocks) program.free(block);
  program.allocate(16 * kMiB);
  program.let_time_pass();
  const std::uint64_t queries = program.calls(DriverCall::kQueryEvent);
  program.allocate(16 * kMiB);
  EXPECT_LT(program.calls(DriverCall::kQueryEvent) - queries, kStreams / 20);
}

}  // namespace
}  // namespace caulk::testing
