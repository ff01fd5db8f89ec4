// The sizes of pages under default options, and what moving them costs.
#include <algorithm>
#include <random>
#include <utility>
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
  EXPECT_THAT(pages_for(program, 100 * kMiB), ElementsAre(20, 20, 20, 20, 20));
  EXPECT_THAT(pages_for(program, 49 * kMiB), ElementsAre(12, 12, 12, 12, 2));
  EXPECT_THAT(pages_for(program, 41 * kMiB), ElementsAre(2, 10, 10, 10, 10));
  EXPECT_THAT(pages_for(program, 12 * kMiB), ElementsAre(4, 4, 4));
  EXPECT_THAT(pages_for(program, 6 * kMiB), ElementsAre(2, 2, 2));
  EXPECT_THAT(pages_for(program, kKiB), ElementsAre(2));
  EXPECT_EQ(program.reserved(), 210 * kMiB);
}

TEST(CutPages, AreFinerOnASmallCard) {
  for (const auto& [gib, page] : {std::pair{80U, 20U}, {16U, 16U}, {8U, 8U}, {1U, 4U}}) {
    Program program("", gib * kGiB);
    EXPECT_EQ(largest_page_for(program, 640 * kMiB), page);
  }
}

TEST(CutPages, AreLargerBelowAPeakThatIsKnownToFit) {
  Program program("", 8 * kGiB);
  const Address first = program.allocate(5 * kGiB);
  EXPECT_THAT(pages_under(program, first, 5 * kGiB), Each(8));
  program.free(first);
  program.allocator.empty_cache();
  EXPECT_THAT(pages_for(program, 5 * kGiB), Each(20));
  EXPECT_THAT(pages_for(program, kGiB), Each(8));
}

// The limit is tight enough that pages keep passing between bands and streams.
TEST(CutPages, NoneIsLargerThanABlockOnItWhateverCameBefore) {
  constexpr std::size_t kMostLive = 28 * kGiB;
  Program program("limit=32GiB");
  std::mt19937_64 random(1);
  std::vector<std::pair<Address, std::size_t>> live;
  for (int phase = 0; phase < 12; ++phase) {
    const std::size_t scale = (2 * kMiB) << (phase * 5 % 9);
    const Stream stream = phase % 3 == 2 ? kStreamA : Stream{};
    for (int i = 0; i < 1000 && program.stats().allocated.current < kMostLive; ++i) {
      const std::size_t size = (scale + random() % scale) >> (random() % 2 * 3);
      const Address block = live.emplace_back(program.allocate(size, stream), size).first;
      ASSERT_LE(std::ranges::max(pages_under(program, block, size)),
                std::clamp<std::size_t>(size / kMiB, 2, 20));
    }
    std::erase_if(live, [&](const auto& each) {
      const bool goes = random() % 10 != 0;
      if (goes) program.free(each.first);
      return goes;
    });
    if (phase % 4 == 3) program.allocator.empty_cache();
  }
  EXPECT_GT(program.stats().reserved.peak, kMostLive);
}

TEST(CutPages, ResultsPinNoneOfTheInputsPages) {
  for (const std::size_t result : {kMiB + 1, 9 * kMiB, 10 * kMiB, 32 * kMiB}) {
    Program program("");
    std::vector<Address> inputs(100);
    program.free(program.allocate(inputs.size() * 128 * kMiB));
    for (Address& input : inputs) {
      input = program.allocate(70 * kMiB);
      program.allocate(result);
    }
    for (const Address input : inputs) program.free(input);
    program.allocator.empty_cache();
    EXPECT_LT(program.reserved() - program.stats().allocated.current, 2 * kMiB) << result;
  }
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

TEST(CutPages, ALargeIdleOneIsCutUpForSmallerBlocksOnAFullCard) {
  Program program("limit=32GiB");
  const Address temporary = program.allocate(80 * kMiB, kStreamA);
  ASSERT_THAT(pages_under(program, temporary, 80 * kMiB), Each(20));
  program.allocate(32 * kGiB - 80 * kMiB);
  program.free(temporary);
  EXPECT_THAT(pages_for(program, 8 * kMiB), Each(2));
  EXPECT_THAT(pages_for(program, 12 * kMiB), Each(4));
  EXPECT_EQ(program.calls(DriverCall::kReleasePage), 1);
}

// Leaves `count` blocks of `size` free, side by side.
void churn(Program& program, std::size_t count, std::size_t size, PoolId pool) {
  std::vector<Address> blocks(count);
  for (Address& block : blocks) block = program.allocate(size, {}, pool);
  for (const Address block : blocks) program.free(block);
}

TEST(CutPages, APinnedPoolHasOneCacheForAllButSmallBlocks) {
  Program program("graph_backing=pages");
  const PoolId pool = program.allocator.create_pool(PoolKind::kGraph);
  churn(program, 16, 8 * kMiB, pool);
  churn(program, 8, 16 * kMiB, pool);
  churn(program, 1, 128 * kMiB, pool);
  EXPECT_EQ(program.reserved(), 128 * kMiB);
}

TEST(CutPages, APoolThatIsPinnedLaterStillUsesEachBandsCache) {
  Program program("");
  const PoolId pool = program.allocator.create_pool();
  churn(program, 16, 8 * kMiB, pool);
  program.allocator.begin_capture(pool, [](Stream) { return false; });
  churn(program, 16, 8 * kMiB, pool);
  churn(program, 1, 128 * kMiB, pool);
  program.allocator.end_pool_scope(pool);
  EXPECT_EQ(program.reserved(), 128 * kMiB);
}

TEST(CutPages, DuringACaptureAnotherBandsCacheServesInPlaceOfAnError) {
  Program program("", 128 * kMiB);
  churn(program, 16, 8 * kMiB, PoolId::kDefault);
  program.device->begin_capture(kStreamA, CaptureMode::kGlobal);
  EXPECT_NO_THROW(program.allocate(100 * kMiB));
  EXPECT_TRUE(program.device->end_capture(kStreamA));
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
