// Built twice: with the CUDA toolkit's libcu++, and with the newer one that RMM ships.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "caulk/memory_resource.hpp"
#include "tools/simulated_gpu/cuda/hooks.hpp"

#if __has_include(<rmm/resource_ref.hpp>)
#include <rmm/device_buffer.hpp>
#include <rmm/resource_ref.hpp>
#endif

namespace caulk::testing {
namespace {

static_assert(cuda::mr::resource_with<MemoryResource, cuda::mr::device_accessible>);

class Resource : public ::testing::Test {
 protected:
  Resource() {
    cudaStreamCreate(&first_);
    cudaStreamCreate(&second_);
  }
  ~Resource() override { EXPECT_EQ(caulk_simulated_gpu_hazards(0), 0); }

  Allocator allocator_{open_cuda_device(0), Options::parse("limit=64MiB")};
  MemoryResource resource_{allocator_};
  cudaStream_t first_ = nullptr;
  cudaStream_t second_ = nullptr;
};

TEST_F(Resource, AFreeOnAnotherStreamWaitsForThatStream) {
  for (int round = 0; round < 2; ++round) {
    void* const block = resource_.allocate(first_, 64 * kMiB);
    caulk_simulated_gpu_begin_block(0, block, 64 * kMiB, first_);
    caulk_simulated_gpu_use_block(0, block, second_);
    caulk_simulated_gpu_end_block(0, block);
    resource_.deallocate(second_, block, 64 * kMiB);
    EXPECT_EQ(allocator_.stats().pending.current, 64 * kMiB);
  }
}

TEST_F(Resource, ASynchronousBlockIsReadyForAnyStream) {
  for (CUstream_st* const stream : {cudaStream_t{}, second_}) {
    void* const block = resource_.allocate_sync(kMiB);
    caulk_simulated_gpu_begin_block(0, block, kMiB, stream);
    caulk_simulated_gpu_end_block(0, block);
    resource_.deallocate_sync(block, kMiB);
  }
  EXPECT_EQ(allocator_.stats().frees, 2);
}

TEST(ResourceOnAnotherGpu, ASynchronousBlockWaitsForThatGpu) {
  setenv("CAULK_SIMULATED_GPU_DEVICES", "2", 1);
  Allocator allocator(open_cuda_device(1));
  MemoryResource resource(allocator);
  resource.deallocate_sync(resource.allocate_sync(kMiB), kMiB);
  EXPECT_EQ(caulk_simulated_gpu_calls(1, "cuStreamSynchronize"), 1);
  EXPECT_EQ(caulk_simulated_gpu_calls(0, "cuStreamSynchronize"), 0);
}

TEST_F(Resource, ARefusalSaysWhy) {
  EXPECT_THAT([&] { return resource_.allocate(first_, kGiB); },
              ::testing::ThrowsMessage<std::bad_alloc>(::testing::HasSubstr("Verdict: limit")));
  EXPECT_THAT([&] { return resource_.allocate(first_, 1, 1024); },
              ::testing::ThrowsMessage<Error>(::testing::HasSubstr("alignment")));
  resource_.deallocate(first_, resource_.allocate(first_, 0), 0);
  EXPECT_EQ(allocator_.stats().allocations, 0);
}

TEST_F(Resource, ItIsEqualOnlyToHandlesOnItsAllocator) {
  Allocator other(open_cuda_device(0));
  EXPECT_EQ(resource_, MemoryResource(allocator_));
  EXPECT_NE(resource_, MemoryResource(other));
}

#if __has_include(<rmm/resource_ref.hpp>)
TEST_F(Resource, RmmsBuffersTakeIt) {
  {
    const rmm::device_buffer buffer(3 * kMiB, first_, resource_);
    EXPECT_TRUE(allocator_.region_of(buffer.data()));
    EXPECT_EQ(allocator_.stats().requested.current, 3 * kMiB);
  }
  EXPECT_EQ(allocator_.stats().requested.current, 0);
}
#elif CCCL_VERSION < 3001000
TEST_F(Resource, AReferenceOfCuda130TakesIt) {
  cuda::mr::async_resource_ref<cuda::mr::device_accessible> reference(resource_);
  reference.deallocate_async(reference.allocate_async(kMiB, 256, first_), kMiB, 256, second_);
  reference.deallocate(reference.allocate(kMiB, 256), kMiB, 256);
  EXPECT_EQ(allocator_.stats().frees, 2);
  EXPECT_EQ(allocator_.stats().pending.peak, kMiB);
}
#endif

}  // namespace
}  // namespace caulk::testing
