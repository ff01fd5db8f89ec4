// Blocks that a stream of another GPU uses. A wait for this GPU says nothing about those.
#include "tests/allocator/program.hpp"

namespace caulk::testing {
namespace {

constexpr Stream kOtherGpusStream = Stream::from_handle(0x900);

// The backing, and whether the other GPU's stream is kept.
class OtherGpu : public ::testing::TestWithParam<std::tuple<const char*, bool>> {
 protected:
  OtherGpu() {
    other_->create_stream(kOtherGpusStream);
    if (std::get<1>(GetParam())) program_.allocator.keep_stream(kOtherGpusStream);
  }

  Address shared_block() {
    const Address block = program_.allocate(32 * kMiB);
    program_.share(block, kOtherGpusStream);
    return block;
  }

  Program program_{std::get<0>(GetParam()), 64 * kMiB};
  const std::shared_ptr<SimulatedDevice> other_ = program_.device->add_gpu({.ordinal = 1});
};

INSTANTIATE_TEST_SUITE_P(Backings, OtherGpu,
                         ::testing::Combine(::testing::Values("backing=pages",
                                                              "backing=segments,gc_threshold=10%"),
                                            ::testing::Bool()));

TEST_P(OtherGpu, ABlockComesBackOnceThatGpuHasFinishedAndNoSooner) {
  const Address block = shared_block();
  program_.free(block);
  const DeviceScope scope(*program_.device);
  program_.device->synchronize();
  program_.allocate(kMiB);
  EXPECT_EQ(program_.stats().pending.current, 32 * kMiB);
  const DeviceScope other_scope(*other_);
  other_->synchronize();
  program_.allocate(2 * kMiB, kStreamA);
  EXPECT_EQ(program_.stats().pending.current, 0);
}

TEST_P(OtherGpu, AFreeDuringACaptureIsFencedLater) {
  const Address block = shared_block();
  program_.free(program_.allocate(16 * kMiB, kStreamB));
  const PoolId pool = program_.allocator.create_pool();
  program_.allocator.begin_capture(pool, [](Stream) { return false; });
  program_.free(block);
  program_.allocator.end_pool_scope(pool);
  program_.allocator.empty_cache();
  EXPECT_EQ(program_.reserved(), 0);
}

TEST_P(OtherGpu, AWaitForThisGpuDoesNotEndItsFence) {
  const Address block = shared_block();
  program_.free(program_.allocate(16 * kMiB, kStreamB));
  program_.free(block);
  // With segments, the soft limit releases the idle one, after a wait for the device.
  program_.allocate(12 * kMiB);
  program_.allocate(32 * kMiB);
}

TEST_P(OtherGpu, ItsStreamMayHaveBlocksOfItsOwn) {
  program_.free(program_.allocate(64 * kMiB, kOtherGpusStream));
  program_.free(program_.allocate(64 * kMiB));
  program_.free(program_.allocate(64 * kMiB, kOtherGpusStream));
  program_.allocator.empty_cache();
  EXPECT_EQ(program_.reserved(), 0);
}

TEST_P(OtherGpu, ItsStreamInheritsNoCache) {
  constexpr Stream kLater = Stream::from_handle(0xa00);
  other_->create_stream(kLater);
  program_.free(program_.allocate(64 * kMiB, kStreamA));
  program_.allocator.retire_stream(kStreamA);
  program_.let_time_pass();
  program_.free(program_.allocate(64 * kMiB, kLater));
  program_.allocator.empty_cache();
}

TEST_P(OtherGpu, ItsCaptureSurvivesAndStopsNothingHere) {
  const Address block = shared_block();
  other_->begin_capture(kOtherGpusStream, CaptureMode::kThreadLocal);
  program_.free(block);
  program_.free(program_.allocate(32 * kMiB, kStreamA));
  program_.allocate(32 * kMiB, kStreamB);
  EXPECT_TRUE(other_->end_capture(kOtherGpusStream));
}

TEST(OtherGpus, OneThatIsNoPeerIsRefusedAtOnce) {
  Program program("", {.has_peer_access = false});
  EXPECT_THAT([&] { program.allocator.enable_peer_access(1); },
              throws(ErrorCode::kInvalidArgument, "GPU 1 has no peer access to GPU 0"));
  program.allocate(kMiB);
}

// Without this, none of the tests above could fail.
TEST(OtherGpus, TheSimulatedDeviceSeesAReleaseThatOnlyThisGpuWasAwaitedFor) {
  const auto device = SimulatedDevice::create();
  const auto other = device->add_gpu({.ordinal = 1});
  other->create_stream(kOtherGpusStream);
  const DeviceScope scope(*device);
  const Address segment = device->allocate_segment(2 * kMiB).value_or(Address{});
  device->begin_block(segment, kMiB, {});
  device->use_block(segment, kOtherGpusStream);
  device->end_block(segment);
  device->synchronize();
  device->free_segment(segment);
  EXPECT_EQ(device->report().count(Hazard::kReleasedInUse), 1);
}

}  // namespace
}  // namespace caulk::testing
