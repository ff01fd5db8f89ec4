// What holds for every backing.
#include <atomic>
#include <thread>
#include <vector>

#include "tests/allocator/program.hpp"

namespace caulk::testing {
namespace {

class Conformance : public ::testing::TestWithParam<const char*> {
 protected:
  static std::string with(const std::string& options = "") {
    return std::string("backing=") + GetParam() + "," + options;
  }
};

INSTANTIATE_TEST_SUITE_P(Backings, Conformance, ::testing::Values("segments", "pages"),
                         [](const auto& each) { return each.param; });

TEST_P(Conformance, BlocksAreAlignedAndCounted) {
  Program program(with());
  const Address small = program.allocate(1);
  const Address large = program.allocate(3 * kMiB + 1);
  EXPECT_EQ(raw(small) % 512, 0);
  EXPECT_EQ(raw(large) % 512, 0);
  EXPECT_EQ(program.stats().requested.current, 3 * kMiB + 2);
  EXPECT_EQ(program.stats().allocated.current, 3 * kMiB + 1024);
  EXPECT_EQ(program.reserved(), program.device->report().used);

  program.free(large);
  EXPECT_EQ(program.stats().allocated.current, 512);
  EXPECT_EQ(program.stats().allocated.peak, 3 * kMiB + 1024);
  EXPECT_EQ(program.stats().split_idle.current, 2 * kMiB - 512);
  program.allocator.reset_peaks();
  EXPECT_EQ(program.stats().allocated.peak, 512);
}

TEST_P(Conformance, ZeroBytesAndNullAreHarmless) {
  Program program(with());
  EXPECT_EQ(program.allocator.allocate(0), nullptr);
  program.allocator.deallocate(nullptr);
  program.allocator.record_stream(nullptr, kStreamA);
  EXPECT_EQ(program.stats().allocations + program.stats().frees + program.reserved(), 0);
}

TEST_P(Conformance, BadInputIsNamedAndChangesNothing) {
  Program program(with());
  Allocator& allocator = program.allocator;
  const Address freed = program.allocate(kKiB);
  const Address live = program.allocate(kKiB);
  program.free(freed);
  int foreign = 0;

  EXPECT_THAT([&] { allocator.deallocate(pointer_to(freed)); },
              throws(ErrorCode::kInvalidPointer, "double free"));
  EXPECT_THAT([&] { allocator.deallocate(&foreign); },
              throws(ErrorCode::kInvalidPointer, "foreign"));
  EXPECT_THAT([&] { allocator.deallocate(pointer_to(live + 8)); },
              throws(ErrorCode::kInvalidPointer, "8 bytes into"));
  EXPECT_THAT([&] { allocator.record_stream(pointer_to(freed), kStreamA); },
              throws(ErrorCode::kInvalidPointer, "already free"));
  EXPECT_THAT([&] { return allocator.allocate(kUnlimited - 3); },
              throws(ErrorCode::kInvalidArgument, "overflowed"));
  EXPECT_THAT([&] { return allocator.allocate(1, {}, PoolId{7}); },
              throws(ErrorCode::kInvalidArgument, "pool 7"));
  EXPECT_THAT([&] { allocator.retire_stream({}); },
              throws(ErrorCode::kInvalidArgument, "default stream"));

  EXPECT_EQ(program.stats().allocated.current, kKiB);
  EXPECT_EQ(program.allocate(kKiB), freed);
}

TEST_P(Conformance, NeighboursMergeAndTheBestFitWins) {
  Program program(with());
  std::vector<Address> blocks(6);
  for (Address& block : blocks) block = program.allocate(4 * kKiB);
  for (const std::size_t index : {0U, 2U, 1U, 4U}) program.free(blocks[index]);
  EXPECT_EQ(program.allocate(3 * kKiB), blocks[4]);
  EXPECT_EQ(program.allocate(12 * kKiB), blocks[0]);
}

TEST_P(Conformance, DivisionsRoundBetweenPowersOfTwo) {
  Program program(with("divisions=4"));
  program.allocate(17 * kKiB);
  EXPECT_EQ(program.stats().allocated.current, 20 * kKiB);
}

TEST_P(Conformance, AStreamReusesOnlyItsOwnBlocksWhileThereIsRoom) {
  Program program(with());
  const Address block = program.allocate(32 * kMiB, kStreamA);
  program.free(block);
  EXPECT_NE(program.allocate(32 * kMiB, kStreamB), block);
  EXPECT_EQ(program.allocate(32 * kMiB, kStreamA), block);
}

TEST_P(Conformance, ARecordedStreamHoldsTheBlockBackUntilItFinishes) {
  Program program(with());
  const Address block = program.allocate(32 * kMiB, kStreamA);
  program.device->use_block(block, kStreamB);
  program.allocator.record_stream(pointer_to(block + 100), kStreamB);
  program.free(block);
  EXPECT_EQ(program.stats().pending.current, 32 * kMiB);
  EXPECT_NE(program.allocate(32 * kMiB, kStreamA), block);
  program.let_time_pass();
  EXPECT_EQ(program.allocate(32 * kMiB, kStreamA), block);
  EXPECT_EQ(program.device->report().host_waits, 0);
}

TEST_P(Conformance, AFullCardWaitsForAPendingBlockInsideAPinnedSegment) {
  Program program(with(), 64 * kMiB);
  program.free(program.allocate(64 * kMiB));
  program.allocate(4 * kMiB);
  const Address block = program.allocate(60 * kMiB);
  program.share(block, kStreamB);
  program.free(block);
  EXPECT_EQ(program.allocate(60 * kMiB), block);
}

TEST_P(Conformance, AFullCardUsesAnotherStreamsMemoryWithoutBlockingTheHost) {
  Program program(with(), 64 * kMiB);
  program.free(program.allocate(64 * kMiB, kStreamA));
  program.allocate(64 * kMiB, kStreamB);
  EXPECT_EQ(program.calls(DriverCall::kOrderAfter), 1);
  EXPECT_EQ(program.device->report().host_waits, 0);
}

TEST_P(Conformance, AFullCardBorrowsAGapBetweenAnotherStreamsBlocks) {
  Program program(with(), 2 * kMiB);
  const Address neighbour = program.allocate(kKiB, kStreamA);
  const Address guest = program.allocate(kKiB, kStreamB);
  EXPECT_EQ(guest, neighbour + kKiB);
  program.free(guest);
  EXPECT_NE(program.allocate(kKiB, kStreamA), guest);
}

TEST_P(Conformance, ARefusalGivesTheFiguresAndTheNextRequestWorks) {
  Program program(with(), 64 * kMiB);
  program.allocate(40 * kMiB);
  try {
    program.allocate(30 * kMiB);
    FAIL();
  } catch (const OutOfMemory& error) {
    EXPECT_THAT(error.what(),
                ::testing::StartsWith("CUDA out of memory. Tried to allocate 30.00 MiB"));
    EXPECT_EQ(error.shortage().allocated, 40 * kMiB);
    EXPECT_EQ(error.shortage().device_free, 24 * kMiB);
  }
  EXPECT_EQ(program.stats().failures, 1);
  program.allocate(24 * kMiB);
}

TEST_P(Conformance, LimitAndHeadroomCapGrowth) {
  for (const char* option : {"limit=48MiB", "limit=75%", "headroom=16MiB", "headroom=25%"}) {
    Program program(with(option), 64 * kMiB);
    program.allocate(48 * kMiB);
    EXPECT_THROW(program.allocate(1), OutOfMemory) << option;
  }
}

TEST_P(Conformance, SoftLimitsPreferIdleMemoryToGrowthButRefuseNothing) {
  for (const char* option : {"gc_threshold=25%", "max_slack=1%"}) {
    Program program(with(option), 256 * kMiB);
    const Address first = program.allocate(60 * kMiB);
    program.allocate(20 * kMiB);
    program.free(first);
    program.allocate(80 * kMiB);
    EXPECT_EQ(program.stats().reserved.peak, 100 * kMiB) << option;
    program.allocate(156 * kMiB);
  }
}

TEST_P(Conformance, CallbacksRunUnlockedBeforeARefusal) {
  Program program(with(), 64 * kMiB);
  const Address spare = program.allocate(64 * kMiB);
  int runs = 0;
  program.allocator.add_free_memory_callback([&] {
    if (++runs == 1) program.free(spare);
  });
  program.allocate(64 * kMiB);
  EXPECT_EQ(runs, 1);
}

TEST_P(Conformance, EmptyCacheReturnsAllButLiveMemory) {
  Program program(with());
  program.allocate(kKiB);
  const Address shared = program.allocate(100 * kMiB, kStreamA);
  program.share(shared, kStreamB);
  program.free(shared);
  program.allocator.empty_cache();
  EXPECT_EQ(program.reserved(), 2 * kMiB);
  EXPECT_EQ(program.device->report().used, 2 * kMiB);
}

TEST_P(Conformance, AScopeDivertsItsStreamsAndPoolsShareNoBlock) {
  Program program(with());
  const PoolId pool = program.allocator.create_pool();
  const Address inside = program.allocate(kKiB, kStreamA, pool);
  program.free(inside);
  EXPECT_NE(program.allocate(kKiB, kStreamA), inside);

  program.allocator.begin_pool_scope(pool, [](Stream stream) { return stream == kStreamA; });
  EXPECT_EQ(program.allocate(kKiB, kStreamA), inside);
  EXPECT_THAT([&] { program.allocator.release_pool(pool); },
              throws(ErrorCode::kInvalidArgument, "scope is open"));
  program.allocator.end_pool_scope(pool);

  program.allocator.release_pool(pool);
  program.free(inside);
  program.allocator.empty_cache();
  EXPECT_EQ(program.reserved(), 2 * kMiB);
}

TEST_P(Conformance, PinnedPoolsKeepIdleMemoryUntilReleased) {
  for (const PoolKind kind : {PoolKind::kGraph, PoolKind::kRegistered}) {
    Program program(with(), 64 * kMiB);
    const PoolId pool = program.allocator.create_pool(kind);
    const Address block = program.allocate(40 * kMiB, kStreamA, pool);
    program.free(block);
    program.allocator.empty_cache();
    EXPECT_THROW(program.allocate(40 * kMiB), OutOfMemory);
    EXPECT_TRUE(program.device->can_access(block, 40 * kMiB, 0));

    program.allocator.release_pool(pool);
    program.allocate(64 * kMiB);
    EXPECT_EQ(program.calls(DriverCall::kSynchronizeDevice), 1);
  }
}

TEST_P(Conformance, ACaptureSurvivesGrowthSharingAndARefusal) {
  Program program(with(), 128 * kMiB);
  program.free(program.allocate(64 * kMiB, kStreamB));
  const PoolId pool = program.allocator.create_pool(PoolKind::kGraph);
  program.allocator.begin_capture(pool, [](Stream) { return true; });
  program.device->begin_capture(kStreamA, CaptureMode::kGlobal);

  const Address block = program.allocate(40 * kMiB, kStreamA);
  program.share(block, kStreamB);
  program.free(block);
  program.allocator.empty_cache();
  EXPECT_THAT([&] { program.allocate(40 * kMiB, kStreamA); },
              throws(ErrorCode::kOutOfMemory, "during a graph capture"));
  EXPECT_EQ(program.calls(DriverCall::kRecordEvent), 0);

  EXPECT_TRUE(program.device->end_capture(kStreamA));
  program.allocator.end_pool_scope(pool);
}

TEST_P(Conformance, ACapturePinsAPrivatePoolButAPlainScopeDoesNot) {
  Program program(with());
  const PoolId pool = program.allocator.create_pool();
  const auto reserved_after_scope = [&](auto begin) {
    (program.allocator.*begin)(pool, [](Stream) { return true; });
    program.free(program.allocate(32 * kMiB));
    program.allocator.end_pool_scope(pool);
    program.allocator.empty_cache();
    return program.reserved();
  };
  EXPECT_EQ(reserved_after_scope(&Allocator::begin_pool_scope), 0);
  EXPECT_EQ(reserved_after_scope(&Allocator::begin_capture), 32 * kMiB);
}

TEST_P(Conformance, AFreePlaceCanBeTakenBack) {
  Program program(with());
  const Address block = program.allocate(128 * kMiB);
  program.share(block, kStreamA);
  program.free(block);
  program.allocator.allocate_at(pointer_to(block + 40 * kMiB), 2 * kMiB);
  EXPECT_EQ(program.allocate(40 * kMiB), block);
  EXPECT_THAT([&] { program.allocator.allocate_at(pointer_to(block + 41 * kMiB), 1); },
              throws(ErrorCode::kInvalidArgument, "no free block"));
}

TEST_P(Conformance, ALoweredLimitStopsGrowthAndKeepsWhatIsReserved) {
  Program program(with(), 256 * kMiB);
  program.allocate(100 * kMiB);
  program.allocator.set_limit({.share = 0.25});
  EXPECT_EQ(program.allocator.available(), 0);
  EXPECT_THAT([&] { program.allocate(1); }, throws(ErrorCode::kOutOfMemory, "Verdict: limit."));
  program.allocator.set_limit({.bytes = kUnlimited});
  EXPECT_EQ(program.allocator.available(), 156 * kMiB);
}

TEST_P(Conformance, ANewStreamInheritsARetiredStreamsCache) {
  Program program(with());
  for (int round = 0; round < 2000; ++round) {
    program.device->launch(kStreamA);
    program.free(program.allocate(32 * kMiB, kStreamA));
    program.allocator.retire_stream(kStreamA);
    program.device->destroy_stream(kStreamA);
    if (round % 4 == 0) program.let_time_pass();
  }
  EXPECT_LE(program.stats().reserved.peak, 4 * 32 * kMiB);
  EXPECT_LE(program.device->report().events, 4);
}

TEST_P(Conformance, ADriverErrorCannotLoseARecordStream) {
  for (const DriverCall call : {DriverCall::kPushContext, DriverCall::kQueryEvent}) {
    Program program(with());
    program.allocate(kKiB, kStreamA);
    program.allocator.retire_stream(kStreamA);
    const Address block = program.allocate(kKiB);
    program.device->inject_failure(call, 0, InjectedError::kUnknown);
    program.share(block, kStreamB);
    program.free(block);
    EXPECT_EQ(program.stats().pending.current, kKiB);
  }
}

TEST_P(Conformance, EachThreadHasItsOwnPerThreadStream) {
  Program program(with(), 64 * kMiB);
  for (int round = 0; round < 3; ++round) {
    std::thread([&] { program.free(program.allocate(64 * kMiB, Stream::per_thread())); }).join();
  }
  EXPECT_EQ(program.calls(DriverCall::kOrderAfter), 2);
}

TEST_P(Conformance, ThreadsFreeEachOthersBlocksWhileTheCacheIsEmptied) {
  constexpr std::size_t kThreads = 4;
  constexpr std::size_t kRequests = 3000;
  Program program(with(), kGiB);
  std::array<std::atomic<Address>, 16> mailboxes{};
  std::vector<std::thread> threads;
  threads.reserve(kThreads);
  for (std::size_t id = 1; id <= kThreads; ++id) {
    threads.emplace_back([&, id] {
      for (std::size_t i = 0; i < kRequests; ++i) {
        const Address mine =
            program.allocate(1 + (i * id * 104729) % (4 * kMiB), Stream::from_handle(id << 8));
        const Address theirs = mailboxes.at((i + id) % mailboxes.size()).exchange(mine);
        if (theirs != Address{}) program.free(theirs);
        if (i % 500 == 0) program.allocator.empty_cache();
      }
    });
  }
  for (std::thread& thread : threads) thread.join();
  EXPECT_EQ(program.stats().allocations, kThreads * kRequests);
  EXPECT_EQ(program.stats().frees, kThreads * kRequests - mailboxes.size());
}

TEST_P(Conformance, DestructionReturnsEverything) {
  const std::shared_ptr<SimulatedDevice> device = SimulatedDevice::create({.capacity = 64 * kMiB});
  {
    Allocator allocator(device, Options::parse(with()));
    allocator.deallocate(allocator.allocate(40 * kMiB, kStreamA));
    void* const shared = allocator.allocate(40 * kMiB, kStreamB);
    allocator.record_stream(shared, kStreamA);
    allocator.deallocate(shared);
    EXPECT_NE(allocator.allocate(kKiB), nullptr);
  }
  const DeviceReport report = device->report();
  EXPECT_EQ(report.used + report.reserved_addresses + report.events + report.total_hazards(), 0);
}

}  // namespace
}  // namespace caulk::testing
