// Every other test trusts these checks, so each is shown to fire, and to stay quiet when it should.
#include "caulk/simulated_device.hpp"

#include <functional>
#include <thread>

#include "tests/allocator/program.hpp"

namespace caulk::testing {
namespace {

constexpr std::size_t kGranule = 2 * kMiB;

// One page, mapped at `first_` and at `second_`.
class Simulation : public ::testing::Test {
 protected:
  Simulation() {
    for (const Address address : {first_, second_}) {
      device_.map(address, kGranule, page_);
      device_.set_access(address, kGranule, 0);
    }
  }

  void use(Address address, Stream stream) {
    device_.begin_block(address, kGranule, stream);
    device_.end_block(address);
  }

  Event event_on(Stream stream) {
    const Event event = device_.create_event();
    device_.record_event(event, stream);
    return event;
  }

  void expect_only(Hazard hazard) const {
    EXPECT_EQ(device_.report().count(hazard), 1);
    EXPECT_EQ(device_.report().total_hazards(), 1);
  }

  void expect_illegal(const std::function<void()>& call) const {
    const std::uint64_t before = device_.report().count(Hazard::kIllegalCall);
    EXPECT_THROW(call(), DriverError);
    EXPECT_EQ(device_.report().count(Hazard::kIllegalCall), before + 1);
  }

  const std::shared_ptr<SimulatedDevice> owner_ =
      SimulatedDevice::create({.capacity = 8 * kGranule, .lag = 4});
  SimulatedDevice& device_ = *owner_;
  const DeviceScope scope_{device_};
  const Address first_ = device_.reserve_addresses(4 * kGranule);
  const Address second_ = first_ + kGranule;
  const Address unmapped_ = first_ + 2 * kGranule;
  const PageHandle page_ = device_.create_page(kGranule).value_or(PageHandle{});
};

TEST_F(Simulation, TwoLiveBlocksOnOnePageOverlap) {
  device_.begin_block(first_, kKiB, kStreamA);
  device_.begin_block(second_ + kKiB, kKiB, kStreamA);
  EXPECT_EQ(device_.report().total_hazards(), 0);
  device_.begin_block(second_ + 512, 512, kStreamA);
  expect_only(Hazard::kOverlap);
}

TEST_F(Simulation, ReuseOnAnotherStreamNeedsAnEventEvenIfTheWorkHappensToBeOver) {
  use(first_, kStreamA);
  device_.order_after(kStreamB, event_on(kStreamA));
  use(second_, kStreamB);
  EXPECT_EQ(device_.report().total_hazards(), 0);
  for (int i = 0; i < 10; ++i) device_.launch({});
  use(first_, kStreamA);
  expect_only(Hazard::kUnorderedReuse);
}

TEST_F(Simulation, AnEventRecordedTooEarlyOrdersNothing) {
  const Event early = event_on(kStreamA);
  use(first_, kStreamA);
  device_.order_after(kStreamB, early);
  use(first_, kStreamB);
  expect_only(Hazard::kUnorderedReuse);
}

TEST_F(Simulation, AnUnrecordedUseOnASecondStreamShows) {
  device_.begin_block(first_, kGranule, kStreamA);
  device_.use_block(first_, kStreamB);
  device_.end_block(first_);
  use(first_, kStreamA);
  expect_only(Hazard::kUnorderedReuse);
}

TEST_F(Simulation, UnmappingNeedsProofThatTheWorkIsOver) {
  use(first_, kStreamA);
  const Event event = event_on(kStreamA);
  EXPECT_FALSE(device_.is_finished(event));
  for (int i = 0; i < 4; ++i) device_.launch({});
  EXPECT_TRUE(device_.is_finished(event));
  device_.unmap(first_, kGranule);
  EXPECT_EQ(device_.report().total_hazards(), 0);
  use(second_, kStreamA);
  device_.unmap(second_, kGranule);
  expect_only(Hazard::kReleasedInUse);
}

TEST_F(Simulation, FreeingASegmentUnderALiveBlockShows) {
  const Address segment = device_.allocate_segment(kGranule).value_or(Address{});
  device_.begin_block(segment, kKiB, kStreamA);
  device_.synchronize();
  device_.free_segment(segment);
  expect_only(Hazard::kReleasedInUse);
}

TEST_F(Simulation, ABlockNeedsAMappingWithAccess) {
  device_.begin_block(unmapped_, kKiB, kStreamA);
  expect_only(Hazard::kUnbacked);
  device_.map(unmapped_, kGranule, page_);
  device_.begin_block(unmapped_ + kKiB, kKiB, kStreamA);
  EXPECT_EQ(device_.report().count(Hazard::kUnbacked), 2);
}

TEST_F(Simulation, TheRulesOfVirtualMemoryAreEnforced) {
  expect_illegal([&] { device_.map(first_, kGranule, page_); });
  expect_illegal([&] { device_.map(unmapped_ + kKiB, kGranule, page_); });
  expect_illegal([&] { device_.map(first_ + 4 * kGranule, kGranule, page_); });
  expect_illegal([&] { device_.unmap(first_, kGranule / 2); });
  expect_illegal([&] { device_.set_access(second_, 2 * kGranule, 0); });
  expect_illegal([&] { device_.free_addresses(first_, 4 * kGranule); });
  expect_illegal([&] { device_.create_page(kMiB); });
  device_.release_page(page_);
  expect_illegal([&] { device_.release_page(page_); });

  EXPECT_EQ(device_.report().used, kGranule);
  device_.unmap(first_, 2 * kGranule);
  EXPECT_EQ(device_.report().used, 0);
}

TEST_F(Simulation, CallsNeedAContextAndALiveStream) {
  std::thread([&] { expect_illegal([&] { device_.memory_info(); }); }).join();
  device_.destroy_stream(kStreamA);
  expect_illegal([&] { event_on(kStreamA); });
}

TEST_F(Simulation, ForbiddenCallsInvalidateACapture) {
  const Event outside = event_on(kStreamB);
  const std::vector<std::function<void()>> forbidden = {
      [&] { event_on(kStreamA); },
      [&] { device_.order_after(kStreamA, outside); },
      [&] { device_.synchronize_stream(kStreamA); },
      [&] { device_.synchronize(); },
      [&] { device_.unmap(first_, kGranule); },
      [&] {
        device_.exchange_capture_mode(CaptureMode::kGlobal);
        device_.allocate_segment(kGranule);
      }};
  for (const std::function<void()>& call : forbidden) {
    device_.begin_capture(kStreamA, CaptureMode::kGlobal);
    expect_illegal(call);
    EXPECT_FALSE(device_.end_capture(kStreamA));
  }
}

TEST_F(Simulation, GrowthIsThePriceOfThePeakAndChurnIsTheRest) {
  device_.free_segment(device_.allocate_segment(kGranule).value_or(Address{}));
  device_.allocate_segment(2 * kGranule);
  EXPECT_FALSE(device_.allocate_segment(6 * kGranule));
  device_.synchronize_stream(kStreamA);
  const DeviceReport report = device_.report();
  EXPECT_EQ(report.growth_us, (29 + 2 + 38) + 250);
  EXPECT_EQ(report.churn_us, (2 + 38) + 250 + 150);
  EXPECT_EQ(report.host_waits, 1);
}

}  // namespace
}  // namespace caulk::testing
