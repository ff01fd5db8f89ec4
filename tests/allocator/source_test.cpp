// Pools whose segments come from the program.
#include <map>

#include "caulk/verdict.hpp"
#include "tests/allocator/program.hpp"

namespace caulk::testing {
namespace {

// Takes its segments straight from the device, as NCCL's allocator would.
class DeviceSource final : public SegmentSource {
 public:
  explicit DeviceSource(std::shared_ptr<Device> device) : device_(std::move(device)) {}

  void* allocate(std::size_t size, Stream /*stream*/) override {
    const DeviceScope scope(*device_);
    void* const segment = pointer_to(device_->allocate_segment(size).value_or(Address{}));
    if (segment != nullptr) lent[segment] = size;
    return segment;
  }

  void free(void* pointer, std::size_t size, Stream /*stream*/) override {
    const DeviceScope scope(*device_);
    EXPECT_EQ(lent.extract(pointer).mapped(), size);
    device_->free_segment(address_of(pointer));
  }

  std::map<void*, std::size_t> lent;

 private:
  const std::shared_ptr<Device> device_;
};

class Sources : public ::testing::TestWithParam<std::string> {};
INSTANTIATE_TEST_SUITE_P(Backings, Sources, ::testing::Values("backing=pages", "backing=segments"));

TEST_P(Sources, TheirSegmentsAreReservedButOutsideTheLimit) {
  Program program(GetParam() + ",limit=64MiB", kGiB);
  const PoolId pool = program.allocator.create_pool(std::make_shared<DeviceSource>(program.device));
  program.allocate(200 * kMiB, {}, pool);
  EXPECT_EQ(program.allocator.available(), 64 * kMiB);
  program.allocate(64 * kMiB);
  EXPECT_EQ(program.reserved(), 264 * kMiB);
  EXPECT_THAT([&] { program.allocate(2 * kMiB); },
              throws(ErrorCode::kOutOfMemory, "Verdict: limit"));
}

TEST_P(Sources, ACardThatTheyFillIsNotBlamedOnTheLimit) {
  Program program(GetParam() + ",limit=512MiB", kGiB);
  const PoolId pool = program.allocator.create_pool(std::make_shared<DeviceSource>(program.device));
  program.allocate(1000 * kMiB, {}, pool);
  Shortage shortage;
  try {
    program.allocate(100 * kMiB);
  } catch (const OutOfMemory& error) {
    shortage = error.shortage();
  }
  EXPECT_EQ(shortage.on_loan, 1000 * kMiB);
  // Had the driver refused a request that fits what is free, the limit would still have had room.
  shortage.request = 2 * kMiB;
  EXPECT_NE(judge(shortage), Verdict::kLimit);
}

TEST_P(Sources, IdleSegmentsGoBackOnceThePoolIsReleased) {
  Program program(GetParam());
  const auto source = std::make_shared<DeviceSource>(program.device);
  const PoolId pool = program.allocator.create_pool(source);
  program.free(program.allocate(30 * kMiB, {}, pool));
  program.allocator.empty_cache();
  EXPECT_EQ(source->lent.size(), 1);
  program.allocator.release_pool(pool);
  program.allocator.empty_cache();
  EXPECT_THAT(source->lent, ::testing::IsEmpty());
  EXPECT_EQ(source.use_count(), 1);
}

TEST_P(Sources, TheAllocatorsEndReturnsEverySegment) {
  const auto device = SimulatedDevice::create();
  const auto source = std::make_shared<DeviceSource>(device);
  {
    Allocator allocator(device, Options::parse(GetParam()));
    const PoolId pool = allocator.create_pool(source);
    for (const std::size_t size : {kKiB, 3 * kMiB, 30 * kMiB})
      EXPECT_NE(allocator.allocate(size, {}, pool), nullptr);
    EXPECT_EQ(source->lent.size(), 3);
  }
  EXPECT_THAT(source->lent, ::testing::IsEmpty());
  EXPECT_EQ(device->report().used, 0);
}

}  // namespace
}  // namespace caulk::testing
