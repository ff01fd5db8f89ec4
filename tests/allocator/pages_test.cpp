#include <random>
#include <vector>

#include "tests/allocator/program.hpp"

namespace caulk::testing {
namespace {

constexpr std::size_t kPage = 8 * kMiB;
constexpr const char* kOptions = "page_size=8MiB";

// Fills the card with one-page blocks and frees every other one.
void fragment(Program& program, std::size_t pages, Stream stream = {}) {
  std::vector<Address> blocks(pages);
  for (Address& block : blocks) block = program.allocate(kPage, stream);
  for (std::size_t i = 0; i < pages; i += 2) program.free(blocks[i]);
}

TEST(Pages, AreTheDefaultAndReportTheirUnit) {
  EXPECT_EQ(Program("", 80 * kGiB).allocator.backing().page_size, 2 * kMiB);
  EXPECT_EQ(Program("page_size=64MiB", kGiB).allocator.backing().page_size, 64 * kMiB);
}

TEST(Pages, OnlyThoseNeededMoveAndNothingWaits) {
  Program program(kOptions, 16 * kPage);
  fragment(program, 16);
  program.allocate(3 * kPage);
  EXPECT_EQ(program.calls(DriverCall::kMap), 16 + 3);
  EXPECT_EQ(program.calls(DriverCall::kCreatePage), 16);
  EXPECT_EQ(program.calls(DriverCall::kUnmap), 0);
  EXPECT_EQ(program.device->report().host_waits, 0);
  EXPECT_EQ(program.stats().retries, 0);
}

TEST(Pages, ARequestSlidesToWhereThePagesAlreadyAre) {
  Program program(kOptions, 15 * kPage);
  const Address low = program.allocate(5 * kPage);
  const Address high = program.allocate(5 * kPage);
  program.allocate(5 * kPage);
  program.free(low);
  const Address elsewhere = program.allocate(5 * kPage, kStreamA);
  program.free(high);
  program.free(elsewhere);
  program.allocate(6 * kPage);
  EXPECT_EQ(program.calls(DriverCall::kMap), 15 + 5);
}

TEST(Pages, MovingBackMapsNothing) {
  Program program(kOptions, 8 * kPage);
  const auto step = [&] {
    program.free(program.allocate(8 * kPage, kStreamA));
    program.free(program.allocate(8 * kPage, kStreamB));
  };
  step();
  for (int i = 0; i < 10; ++i) step();
  EXPECT_EQ(program.calls(DriverCall::kMap), 2 * 8);
  EXPECT_EQ(program.calls(DriverCall::kSetAccess), 2 * 8);
  EXPECT_EQ(program.calls(DriverCall::kUnmap), 0);
  EXPECT_EQ(program.device->report().host_waits, 0);
}

TEST(Pages, ComeFromTheOwnStreamThenAFinishedOneThenABusyOne) {
  Program program(kOptions, 12 * kPage);
  fragment(program, 4, kStreamA);
  program.let_time_pass();
  fragment(program, 4, kStreamB);
  fragment(program, 4);

  program.allocate(2 * kPage);
  program.allocate(2 * kPage);
  EXPECT_EQ(program.calls(DriverCall::kOrderAfter), 0);
  program.allocate(2 * kPage);
  EXPECT_GT(program.calls(DriverCall::kOrderAfter), 0);
  EXPECT_EQ(program.device->report().host_waits, 0);
}

TEST(Pages, MaxSlackGrowsRatherThanWaitForABusyStream) {
  Program program("page_size=8MiB,max_slack=0%");
  program.free(program.allocate(4 * kPage, kStreamA));
  const Address block = program.allocate(4 * kPage, kStreamB);
  EXPECT_EQ(program.reserved(), 8 * kPage);
  program.free(block);
  program.let_time_pass();
  program.allocate(8 * kPage);
  EXPECT_EQ(program.reserved(), 8 * kPage);
  EXPECT_EQ(program.calls(DriverCall::kOrderAfter), 0);
}

TEST(Pages, ChangeSizeOnAFullCardWithoutSynchronisingIt) {
  Program program(kOptions, 4 * kPage);
  program.free(program.allocate(4 * kPage));
  const Address small = program.allocate(kMiB);
  EXPECT_EQ(program.device->mapping_at(small).size(), 2 * kMiB);
  EXPECT_EQ(program.calls(DriverCall::kReleasePage), 1);
  program.free(small);
  program.allocate(4 * kPage);
  EXPECT_EQ(
      program.calls(DriverCall::kSynchronizeDevice) + program.calls(DriverCall::kSynchronizeStream),
      0);
}

TEST(Pages, AHopelessRequestLeavesTheCacheAlone) {
  Program program(kOptions, 8 * kPage);
  fragment(program, 6);
  EXPECT_THROW(program.allocate(6 * kPage), OutOfMemory);
  EXPECT_EQ(program.reserved(), 6 * kPage);
  EXPECT_EQ(program.calls(DriverCall::kCreatePage), 6);
  program.allocate(5 * kPage);
}

TEST(Pages, NoneMoveDuringACaptureThatWasNotAnnounced) {
  Program program(kOptions, 8 * kPage);
  fragment(program, 8, kStreamA);
  program.device->begin_capture(kStreamA, CaptureMode::kGlobal);
  EXPECT_THROW(program.allocate(2 * kPage, kStreamA), OutOfMemory);
  EXPECT_THROW(program.allocate(2 * kPage, kStreamB), OutOfMemory);
  EXPECT_TRUE(program.device->end_capture(kStreamA));
  program.allocate(2 * kPage, kStreamA);
}

TEST(Pages, ARegisteredBufferIsOneSegmentEvenIfPagesMustMakeRoom) {
  Program program(kOptions, 8 * kPage);
  fragment(program, 8);
  const Address buffer =
      program.allocate(3 * kPage, {}, program.allocator.create_pool(PoolKind::kRegistered));
  EXPECT_EQ(program.device->mapping_at(buffer).size(), 3 * kPage);
  EXPECT_EQ(program.calls(DriverCall::kReleasePage), 3);
}

TEST(Pages, PeerAccessCoversOldPagesAndFollowsMoves) {
  Program program(kOptions, 4 * kPage);
  program.free(program.allocate(4 * kPage, kStreamA));
  const Address before = program.allocate(4 * kPage, kStreamB);
  EXPECT_FALSE(program.device->can_access(before, 4 * kPage, 1));
  program.allocator.enable_peer_access(1);
  EXPECT_TRUE(program.device->can_access(before, 4 * kPage, 1));
  program.free(before);
  EXPECT_TRUE(program.device->can_access(program.allocate(4 * kPage), 4 * kPage, 1));
}

TEST(Pages, APeerThatIsRefusedIsForgotten) {
  Program program(kOptions);
  program.allocate(kPage);
  program.device->inject_failure(DriverCall::kSetAccess, 0, InjectedError::kUnknown);
  EXPECT_THROW(program.allocator.enable_peer_access(1), DriverError);
  EXPECT_FALSE(program.device->can_access(program.allocate(kPage), kPage, 1));
}

TEST(Pages, AnyFailingCallLosesNothing) {
  for (std::size_t kind = 0; kind < kDriverCallKinds; ++kind) {
    for (std::uint64_t skip = 0; skip < 4; ++skip) {
      SCOPED_TRACE(std::string(name_of(static_cast<DriverCall>(kind))) + " after " +
                   std::to_string(skip));
      Program program(kOptions, 12 * kPage);
      program.free(program.allocate(kKiB));
      fragment(program, 8, kStreamA);
      program.device->inject_failure(static_cast<DriverCall>(kind), skip, InjectedError::kUnknown);
      try {
        program.free(program.allocate(8 * kPage, kStreamB));
        program.allocator.empty_cache();
      } catch (const DriverError& error) {
        EXPECT_THAT(error.what(), ::testing::HasSubstr("injected"));
      }
      program.device->clear_injected_failures();
      program.allocator.check_invariants();
      program.allocate(8 * kPage, kStreamB);
      EXPECT_EQ(program.reserved(), program.device->report().used);
    }
  }
}

TEST(Pages, ALateOutOfMemoryFromTheDriverIsRetried) {
  Program program(kOptions, 8 * kPage);
  program.device->inject_failure(DriverCall::kSetAccess, 0, InjectedError::kOutOfMemory);
  program.allocate(8 * kPage);
  EXPECT_EQ(program.calls(DriverCall::kReleasePage), 8);
}

TEST(Pages, AFailedProbeFallsBackToSegmentsAndSaysWhy) {
  for (const DriverCall call :
       {DriverCall::kPageGranularity, DriverCall::kReserveAddresses, DriverCall::kCreatePage,
        DriverCall::kMap, DriverCall::kSetAccess, DriverCall::kCopyWord}) {
    const std::shared_ptr<SimulatedDevice> device = SimulatedDevice::create();
    device->inject_failure(call, 0, InjectedError::kUnknown);
    Allocator allocator(device);
    EXPECT_EQ(allocator.backing().kind, BackingKind::kSegments);
    EXPECT_THAT(allocator.backing().fallback_reason,
                ::testing::HasSubstr(std::string(name_of(call))));
    EXPECT_EQ(device->report().used + device->report().reserved_addresses, 0);
    EXPECT_NE(allocator.allocate(kGiB), nullptr);
  }
  const Allocator allocator(SimulatedDevice::create({.has_virtual_memory = false}));
  EXPECT_THAT(allocator.backing().fallback_reason, ::testing::HasSubstr("no virtual memory"));
}

TEST(Pages, AddressesAndMappingsStayBoundedOverThousandsOfStreams) {
  constexpr std::size_t kCard = 64 * kPage;
  Program program(kOptions, kCard);
  for (std::uintptr_t stream = 1; stream <= 3000; ++stream) {
    program.free(program.allocate((1 + stream % 60) * kPage, Stream::from_handle(stream << 12)));
    // Work that is still running keeps its addresses.
    if (stream % 4 == 0) program.let_time_pass();
    ASSERT_LE(program.device->report().reserved_addresses, 100 * kCard);
    ASSERT_LE(program.device->report().mappings, 8 * 64);
  }
  program.allocator.empty_cache();
  EXPECT_EQ(program.device->report().reserved_addresses, 0);
}

TEST(Pages, ARepeatingStepMakesNoDriverCallFromItsFifthRun) {
  for (unsigned seed = 0; seed < 50; ++seed) {
    Program program("");
    for (std::size_t i = 1; i < 30; ++i) {
      const Address gap = program.allocate(i * i * 9000);
      program.allocate(i * i * 7000);
      if (i % 2 == 0) program.free(gap);
    }
    std::uint64_t calls_after_four = 0;
    for (int run = 1; run <= 12; ++run) {
      std::mt19937 random(seed);
      const auto allocate = [&] {
        return program.allocate(1 + random() % (std::size_t{512} << random() % 20));
      };
      std::vector<Address> live;
      for (int i = 0; i < 400; ++i) {
        if (live.empty() || random() % 5 < 3) {
          live.push_back(allocate());
        } else {
          std::swap(live[random() % live.size()], live.back());
          program.free(live.back());
          live.pop_back();
        }
      }
      for (const Address block : live) program.free(block);
      if (run == 4) calls_after_four = program.calls(DriverCall::kPushContext);
    }
    EXPECT_EQ(program.calls(DriverCall::kPushContext), calls_after_four) << "seed " << seed;
  }
}

TEST(SmallAddressSpace, ASpanIsAsLargeAsTheDriverGrants) {
  Program program("", {.capacity = 8 * kGiB, .largest_reservation = 5 * kGiB});
  std::vector<Address> blocks;
  blocks.reserve(32);
  for (int i = 0; i < 32; ++i) blocks.push_back(program.allocate(64 * kMiB));
  EXPECT_EQ(program.calls(DriverCall::kReserveAddresses), 1);
  for (const Address block : blocks) program.free(block);
  EXPECT_EQ(program.allocate(2 * kGiB), blocks.front());
}

TEST(SmallAddressSpace, OneRefusalDoesNotShrinkLaterSpans) {
  Program program("", 8 * kGiB);
  program.device->inject_failure(DriverCall::kReserveAddresses, 0, InjectedError::kOutOfMemory);
  program.allocate(kGiB, kStreamA);
  const std::size_t before = program.device->report().reserved_addresses;
  program.allocate(kGiB, kStreamB);
  EXPECT_GE(program.device->report().reserved_addresses - before, 32 * kGiB);
}

}  // namespace
}  // namespace caulk::testing
