// Looking up addresses, and the statistics by band, each against a slow and plain way to get them.
#include <map>
#include <random>
#include <vector>

#include "allocator/core/blocks/signposts.hpp"
#include "tests/allocator/program.hpp"

namespace caulk::testing {
namespace {

// Replaces, shares or frees a random block, and now and then empties the cache.
void stir(Program& program, std::vector<Address>& blocks, std::mt19937_64& random) {
  Address& block = blocks[random() % blocks.size()];
  if (block == Address{}) {
    const std::size_t most = std::size_t{512} << random() % 15;
    block = program.allocate(1 + random() % most);
    if (random() % 8 == 0) program.share(block, kStreamA);
  } else {
    program.free(std::exchange(block, Address{}));
  }
  if (random() % 500 == 0) program.allocator.empty_cache();
}

class Inspection : public ::testing::TestWithParam<std::string> {};
INSTANTIATE_TEST_SUITE_P(Backings, Inspection,
                         ::testing::Values("page_size=2MiB", "backing=segments"));

TEST_P(Inspection, AnyAddressLeadsToItsBlockAndRegion) {
  Program program(GetParam());
  std::mt19937_64 random(1);  // NOLINT(cert-*)
  std::vector<Address> blocks(1000);
  for (int round = 0; round < 30; ++round) {
    for (int i = 0; i < 200; ++i) stir(program, blocks, random);
    std::vector<Region> regions;
    program.allocator.inspect([&](const std::vector<Region>& all) { regions = all; });
    for (const Region& region : regions) {
      for (const BlockView& block : region.blocks) {
        const void* const inside = pointer_to(block.extent.begin + random() % block.extent.size());
        const BlockView found = program.allocator.block_of(inside).value_or(BlockView{});
        ASSERT_TRUE(found.extent.begin == block.extent.begin && found.use == block.use);
        const Extent around = program.allocator.region_of(inside).value_or(Region{}).extent;
        ASSERT_TRUE(around.begin == region.extent.begin && around.end == region.extent.end);
      }
      if (!region.is_pages) continue;
      ASSERT_FALSE(program.allocator.region_of(pointer_to(region.extent.end)));
      ASSERT_FALSE(program.allocator.block_of(pointer_to(region.extent.end)));
    }
  }
}

using SizesAndCounts = std::vector<std::pair<std::size_t, std::size_t>>;

SizesAndCounts largest_holders_by_walking(const Allocator& allocator) {
  std::map<std::size_t, std::size_t> counts;
  allocator.inspect([&](const std::vector<Region>& regions) {
    for (const Region& region : regions) {
      for (const BlockView& block : region.blocks) {
        if (block.use == Use::kLive) ++counts[block.extent.size()];
      }
    }
  });
  SizesAndCounts holders(counts.begin(), counts.end());
  std::ranges::stable_sort(holders, std::greater(),
                           [](const auto& each) { return each.first * each.second; });
  holders.resize(std::min<std::size_t>(holders.size(), 3));
  return holders;
}

TEST_P(Inspection, EachRefusalNamesTheLargestHolders) {
  Program program(GetParam(), kGiB);
  std::mt19937_64 random(3);  // NOLINT(cert-*)
  std::vector<Address> blocks(100);
  program.allocate(1);
  for (int round = 0; round < 300; ++round) {
    for (std::size_t i = random() % 40; i > 0; --i) stir(program, blocks, random);
    std::unique_ptr<Shortage> refusal;
    ASSERT_EQ(program.allocator.try_allocate(kGiB, {}, refusal), nullptr);
    ASSERT_NE(refusal, nullptr);
    SizesAndCounts named;
    for (const Holder& each : refusal->holders) named.emplace_back(each.size, each.count);
    ASSERT_EQ(named, largest_holders_by_walking(program.allocator)) << round;
  }
  EXPECT_EQ(program.stats().failures, 300);
}

TEST(Refusals, ARequestThatNoPlanCouldServeReservesNoAddresses) {
  Program program("", kGiB);
  program.allocate(5 * kMiB);
  program.free(program.allocate(8 * kMiB));
  const std::uint64_t reservations = program.calls(DriverCall::kReserveAddresses);
  EXPECT_THROW(program.allocate(kGiB), OutOfMemory);
  EXPECT_EQ(program.calls(DriverCall::kReserveAddresses), reservations);
}

// Cutting the list proves that the second search does not walk it.
TEST(Signposts, AStretchOfBlocksIsWalkedOnlyOnce) {
  std::vector<core::Block> blocks(10'000);
  for (std::size_t i = 0; i < blocks.size(); ++i) {
    blocks[i] = {.address = Address{i * kKiB}, .size = kKiB, .next = blocks.data() + i + 1};
  }
  core::Signposts signposts;
  const auto find = [&](std::size_t i) {
    return signposts.find(blocks[i].address + 1, blocks.data(), blocks.size());
  };
  EXPECT_EQ(find(9999), &blocks[9999]);
  for (std::size_t i = 0; i < 4900; ++i) blocks[i].next = &blocks.back();
  EXPECT_EQ(find(5000), &blocks[5000]);
}

// Counts every figure from the events, for both bands and then for each.
class Recount final : public HistorySink {
 public:
  void record(const HistoryEvent& event) noexcept override {
    using enum Action;
    const Action action = event.action;
    const int live = action == kAllocate ? 1 : (action == kFree || action == kFreePending ? -1 : 0);
    const int held = action == kAllocate ? 1 : (action == kFree || action == kFreeDone ? -1 : 0);
    const int memory = action == kMemoryObtained ? 1 : (action == kMemoryReleased ? -1 : 0);
    for (BlockStats* band : {&stats.all, event.is_small ? &stats.small : &stats.large}) {
      change(band->live_blocks, live, 1);
      change(band->live_bytes, live, event.full_size);
      change(band->held_blocks, held, 1);
      change(band->held_bytes, held, event.full_size);
      change(band->held_requested, held, event.size);
      change(band->segments, memory, event.is_pages ? 0 : 1);
      change(band->arena_bytes, memory, event.full_size);
    }
  }

  DetailedStats stats;

 private:
  static void change(Counter& counter, int direction, std::size_t amount) {
    if (direction < 0) counter.current -= amount;
    if (direction <= 0) return;
    counter.added += amount;
    counter.peak = std::max(counter.peak, counter.current += amount);
  }
};

template <typename Visitor>
void for_each_counter(DetailedStats& stats, Visitor visit) {
  for (BlockStats* band : {&stats.all, &stats.small, &stats.large}) {
    for (Counter* counter :
         {&band->live_blocks, &band->live_bytes, &band->held_blocks, &band->held_bytes,
          &band->held_requested, &band->segments, &band->arena_bytes}) {
      visit(*counter);
    }
  }
}

std::vector<std::uint64_t> figures_of(DetailedStats stats) {
  std::vector<std::uint64_t> figures;
  for_each_counter(stats, [&](const Counter& counter) {
    figures.insert(figures.end(), {counter.current, counter.peak, counter.added});
  });
  return figures;
}

TEST_P(Inspection, EveryCounterAndPeakFollowsTheEvents) {
  Program program(GetParam());
  const auto recount = std::make_shared<Recount>();
  program.allocator.add_sink(recount);
  std::mt19937_64 random(2);  // NOLINT(cert-*)
  std::vector<Address> blocks(60);
  for (int step = 0; step < 20'000; ++step) {
    stir(program, blocks, random);
    if (step % 300 == 0) {
      program.allocator.reset_peaks();
      for_each_counter(recount->stats, [](Counter& counter) { counter.peak = counter.current; });
    }
    ASSERT_EQ(figures_of(program.allocator.detailed_stats()), figures_of(recount->stats)) << step;
  }
}

struct Count final : HistorySink {
  void record(const HistoryEvent& event) noexcept override {
    allocations += event.action == Action::kAllocate ? 1 : 0;
  }
  int allocations = 0;
};

TEST(Sinks, EachHearsOfAllocationsUntilItIsRemovedOrReplaced) {
  Program program("");
  const auto added = std::make_shared<Count>();
  const auto first = std::make_shared<Count>();
  const auto second = std::make_shared<Count>();
  program.allocator.add_sink(added);
  program.allocator.record_to(first);
  program.free(program.allocate(1));
  program.allocator.record_to(second);
  program.free(program.allocate(1));
  program.allocator.remove_sink(added);
  program.free(program.allocate(1));
  program.allocator.record_to(nullptr);
  program.free(program.allocate(1));
  EXPECT_EQ(added->allocations, 2);
  EXPECT_EQ(first->allocations, 1);
  EXPECT_EQ(second->allocations, 2);
}

}  // namespace
}  // namespace caulk::testing
