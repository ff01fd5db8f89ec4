// Requests that the card cannot hold, with the option `overflow`.
#include <future>
#include <vector>

#include "allocator/api/overflow_reporter.hpp"
#include "tests/allocator/program.hpp"

namespace caulk::testing {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;

constexpr std::size_t kSmallCard = kGiB;
// What the backing leaves free on the card.
constexpr std::size_t kCushion = 16 * kMiB;

struct Overflowing : Program {
  explicit Overflowing(const std::string& options = "overflow=1GiB",
                       const SimulatedDeviceConfig& card = {.capacity = kSmallCard})
      : Program(options, card) {
    allocator.set_overflow_hooks(
        {.say = [this](const std::string& line) { said.push_back(line); }});
  }

  std::size_t on_host(Address block, std::size_t size) const {
    return device->bytes_on_host(block, size);
  }
  std::size_t host_used() const { return device->report().host_used; }

  std::vector<std::string> said;
};

TEST(Overflow, IsOffByDefault) {
  Overflowing program("");
  EXPECT_THROW(program.allocate(kSmallCard + kMiB), OutOfMemory);
  EXPECT_EQ(program.device->report().count(DriverCall::kCreateHostPage), 0);
}

TEST(Overflow, PutsOnlyTheShortfallOnTheHost) {
  Overflowing program;
  program.allocate(600 * kMiB);
  program.free(program.allocate(300 * kMiB, kStreamB));
  const Address block = program.allocate(500 * kMiB, kStreamA);

  const std::size_t expected = (600 + 500) * kMiB - kSmallCard + kCushion;
  EXPECT_EQ(program.on_host(block, 500 * kMiB), expected);
  EXPECT_EQ(program.on_host(block, 500 * kMiB - expected), 0);
  const Stats stats = program.stats();
  EXPECT_EQ(stats.overflow.current, expected);
  EXPECT_EQ(stats.host_reserved.current, program.host_used());
  EXPECT_EQ(stats.reserved.current, program.device->report().used);
  EXPECT_EQ(stats.overflows, 1);
  EXPECT_EQ(stats.failures, 0);
  EXPECT_EQ(program.allocator.available(), kCushion);
  EXPECT_TRUE(program.allocator.region_of(pointer_to(block)).value_or(Region{}).is_pages);
}

TEST(Overflow, ServesARequestThatIsLargerThanTheCard) {
  Overflowing program("overflow=100%");
  program.allocate(2 * kSmallCard);
  EXPECT_EQ(program.host_used(), kSmallCard);
}

TEST(Overflow, ComesAfterEveryOtherRemedy) {
  Overflowing program;
  const Address pending = program.allocate(500 * kMiB);
  Address spare = program.allocate(500 * kMiB);
  program.share(pending, kStreamA);
  program.free(pending);
  program.allocator.add_free_memory_callback([&] {
    if (spare != Address{}) program.free(std::exchange(spare, Address{}));
  });
  program.allocate(1000 * kMiB, kStreamB);
  EXPECT_EQ(program.stats().overflows, 0);
}

TEST(Overflow, TheNextStepUsesNoHostPage) {
  Overflowing program;
  program.allocate(400 * kMiB);
  program.free(program.allocate(1000 * kMiB));
  EXPECT_EQ(program.stats().overflow.current, 0);
  for (const std::size_t size : {kKiB, 8 * kMiB, 600 * kMiB})
    EXPECT_EQ(program.on_host(program.allocate(size), size), 0);
}

TEST(Overflow, KeepsHostPagesUntilTheCacheIsEmptied) {
  Overflowing program;
  program.free(program.allocate(1300 * kMiB, kStreamA));
  const std::size_t held = program.host_used();
  const std::uint64_t made = program.calls(DriverCall::kCreateHostPage);
  program.free(program.allocate(900 * kMiB));
  program.free(program.allocate(1300 * kMiB, kStreamB));
  EXPECT_EQ(program.calls(DriverCall::kCreateHostPage), made);
  program.free(program.allocate(1278 * kMiB));
  EXPECT_EQ(program.stats().host_reserved.peak, held);

  program.allocator.empty_cache();
  const DeviceReport report = program.device->report();
  EXPECT_EQ(report.host_used + report.used + report.mappings + report.reserved_addresses, 0);
}

TEST(Overflow, SmallBlocksShareAHostPage) {
  Overflowing program;
  program.allocate(kSmallCard);
  for (int i = 0; i < 1000; ++i) program.allocate(2 * kKiB);
  EXPECT_EQ(program.host_used(), 2 * kMiB);
  EXPECT_EQ(program.stats().overflow.current, 2000 * kKiB);
}

TEST(Overflow, PastItsSizeARequestFailsAsUsual) {
  Overflowing program("overflow=100MiB");
  program.allocate(1100 * kMiB);
  EXPECT_THAT([&] { program.allocate(100 * kMiB); },
              throws(ErrorCode::kOutOfMemory, "Its overflow is 100.0 MiB, with 92.00 MiB in use"));
  program.allocate(20 * kMiB);
  EXPECT_EQ(program.stats().failures, 1);
}

TEST(Overflow, WhereTheHostIsShortNothingIsLost) {
  Overflowing program("overflow=1GiB", {.capacity = kSmallCard, .host_capacity = 100 * kMiB});
  EXPECT_THROW(program.allocate(1500 * kMiB), OutOfMemory);
  EXPECT_EQ(program.host_used() + program.reserved(), 0);
  EXPECT_THAT(program.said, ElementsAre());
  program.allocate(1100 * kMiB);
}

class OverflowPastFailure : public ::testing::TestWithParam<DriverCall> {};

INSTANTIATE_TEST_SUITE_P(Calls, OverflowPastFailure,
                         ::testing::Values(DriverCall::kReserveAddresses, DriverCall::kCreatePage,
                                           DriverCall::kCreateHostPage, DriverCall::kMap,
                                           DriverCall::kSetAccess, DriverCall::kUnmap,
                                           DriverCall::kReleasePage, DriverCall::kFreeAddresses));

TEST_P(OverflowPastFailure, LosesNothing) {
  std::size_t errors = 0;
  for (std::uint64_t skip = 0; skip < 16; ++skip) {
    Overflowing program;
    program.device->inject_failure(GetParam(), skip, InjectedError::kUnknown);
    try {
      program.free(program.allocate(1100 * kMiB));
      program.allocator.empty_cache();
    } catch (const DriverError&) {
      ++errors;
    }
    program.device->clear_injected_failures();
    program.allocator.check_invariants();
    program.free(program.allocate(2 * kSmallCard));
    program.allocator.empty_cache();
    const DeviceReport report = program.device->report();
    EXPECT_EQ(report.host_used + report.used + report.mappings + report.reserved_addresses, 0);
  }
  EXPECT_GT(errors, 0);
}

TEST(Overflow, ServesOnlyPrivatePools) {
  Overflowing program;
  for (const PoolKind kind :
       {PoolKind::kGraph, PoolKind::kRegistered, PoolKind::kSticky, PoolKind::kUnsplit}) {
    EXPECT_THROW(program.allocate(1100 * kMiB, {}, program.allocator.create_pool(kind)),
                 OutOfMemory);
  }
  program.allocate(1100 * kMiB, {}, program.allocator.create_pool());
}

TEST(Overflow, NeverServesACapture) {
  Overflowing program;
  program.device->begin_capture(kStreamA, CaptureMode::kGlobal);
  for (const Stream stream : {kStreamA, kStreamB})
    EXPECT_THROW(program.allocate(1100 * kMiB, stream), OutOfMemory);
  EXPECT_TRUE(program.device->end_capture(kStreamA));
}

TEST(Overflow, PeersReachIt) {
  Overflowing program;
  program.allocator.enable_peer_access(1);
  const Address block = program.allocate(1100 * kMiB);
  program.allocator.enable_peer_access(2);
  for (const int peer : {1, 2}) EXPECT_TRUE(program.device->can_access(block, 1100 * kMiB, peer));
}

TEST(Overflow, WhereItCannotWorkTheAllocatorSaysWhyAndGoesOn) {
  const auto reason = [](Overflowing&& program) {
    EXPECT_THROW(program.allocate(1100 * kMiB), OutOfMemory);
    program.allocate(kSmallCard);
    return program.allocator.backing().no_overflow_reason;
  };
  EXPECT_THAT(reason(Overflowing("overflow=1GiB", {.capacity = kSmallCard, .host_capacity = 0})),
              HasSubstr("cannot map the host's pages"));
  EXPECT_THAT(reason(Overflowing("overflow=1GiB,backing=segments")), HasSubstr("backing=pages"));
  EXPECT_THAT(reason(Overflowing("overflow=0.01%")), HasSubstr("less than a page"));
}

TEST(Overflow, ItsHookMayMakeRoomOrNameThePlace) {
  Overflowing program;
  Address garbage = program.allocate(600 * kMiB);
  std::vector<std::size_t> asked;
  const auto before = [&](const Shortage& shortage) {
    asked.push_back(shortage.request);
    if (garbage != Address{}) program.free(std::exchange(garbage, Address{}));
    return "encode.py:61";
  };
  program.allocator.set_overflow_hooks(
      {before, [&](const std::string& line) { program.said.push_back(line); }});

  program.allocate(700 * kMiB);
  EXPECT_THAT(program.said, ElementsAre());
  const Address first = program.allocate(400 * kMiB);
  const Address second = program.allocate(100 * kMiB);
  program.free(first);
  program.free(second);
  EXPECT_THAT(asked, ElementsAre(700 * kMiB, 400 * kMiB));
  EXPECT_THAT(program.said,
              ElementsAre(HasSubstr("full, so 92.00 MiB of a tensor from encode.py:61 is in host"),
                          ::testing::AllOf(HasSubstr("no longer"), HasSubstr("up to 192.0 MiB"))));
}

TEST(Overflow, ItsHookMayRefuseAnyRequestEvenDuringASpell) {
  Overflowing program;
  bool is_allowed = false;
  program.allocator.set_overflow_hooks({.say = nullptr, .allows = [&] { return is_allowed; }});
  program.allocate(900 * kMiB);
  for (int round = 0; round < 2; ++round) {
    is_allowed = false;
    EXPECT_THROW(program.allocate(200 * kMiB), OutOfMemory);
    is_allowed = true;
    program.allocate(200 * kMiB);
  }
  EXPECT_EQ(program.stats().overflows, 2);
}

TEST(Overflow, InEveryStepIsSaidOnceButALaterSpikeIsNews) {
  Overflowing program;
  for (int step = 0; step < 20; ++step) program.free(program.allocate(1100 * kMiB));
  ASSERT_EQ(program.said.size(), 11);
  EXPECT_THAT(program.said.back(), HasSubstr("again and again"));

  for (int i = 0; i < 60'000; ++i) program.allocator.deallocate(program.allocator.allocate(1));
  program.free(program.allocate(1100 * kMiB));
  EXPECT_EQ(program.said.size(), 13);
}

TEST(OverflowReports, SaySoWhenASpellLasts) {
  const auto warning = std::make_shared<std::promise<std::string>>();
  OverflowReporter reporter(0, std::chrono::milliseconds(1));
  reporter.speak_through([warning](const std::string& line) {
    if (line.find("without a break") != std::string::npos) warning->set_value(line);
  });
  reporter.on_begin(kMiB, "model.py:7", 0);
  reporter.after_request();
  std::future<std::string> line = warning->get_future();
  ASSERT_EQ(line.wait_for(std::chrono::minutes(2)), std::future_status::ready);
  EXPECT_THAT(line.get(), HasSubstr("since a tensor from model.py:7 went there"));
}

TEST(Overflow, HostPagesCostByTheirSize) {
  const auto price_of = [](std::size_t size) {
    Overflowing program;
    program.allocate(kSmallCard + size);
    const DeviceReport report = program.device->report();
    return report.growth_us + report.churn_us;
  };
  EXPECT_NEAR(static_cast<double>(price_of(768 * kMiB) - price_of(256 * kMiB)), 512 * (115 + 9),
              2000);
}

}  // namespace
}  // namespace caulk::testing
