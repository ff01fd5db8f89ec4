// libcaulk.so as it ships, through the real CUDA device, on the simulated GPU with two 1 GiB GPUs.
// CTest runs each test in a process of its own.
#include <cuda_runtime_api.h>
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <optional>
#include <sstream>
#include <vector>

#include "caulk/allocator.hpp"
#include "caulk/caulk.h"
#include "caulk/simulated_device.hpp"
#include "tests/block_feed.hpp"
#include "tools/simulated_gpu/cuda/hooks.hpp"

extern "C" size_t allocated_after_request_from_c(size_t size, int device);

namespace caulk {
namespace {

using ::testing::HasSubstr;

class CApi : public ::testing::Test {
 protected:
  CApi() {
    setenv("CAULK_SIMULATED_GPU_DEVICES", "2", 1);
    setenv("CAULK_SIMULATED_GPU_CAPACITY", "1GiB", 1);
    unsetenv("CAULK_CONF");
    caulk_feed_blocks_to_simulated_gpu();
  }
  ~CApi() override {
    if (expected_hazard_) {
      EXPECT_GT(caulk_simulated_gpu_hazards_of(0, static_cast<int>(*expected_hazard_)), 0);
    } else {
      EXPECT_EQ(caulk_simulated_gpu_hazards(0) + caulk_simulated_gpu_hazards(1), 0);
    }
  }

  static caulk_stats stats_of(int device) {
    caulk_stats stats{};
    EXPECT_EQ(caulk_get_stats(&stats, device), CAULK_OK);
    return stats;
  }

  static cudaStream_t new_stream() {
    cudaStream_t stream = nullptr;
    EXPECT_EQ(cudaStreamCreate(&stream), cudaSuccess);
    return stream;
  }

  void* block_ = nullptr;
  std::optional<Hazard> expected_hazard_;
};

TEST_F(CApi, EachGpuHasItsOwnAllocatorAndAnUnusedOneIsLeftAlone) {
  EXPECT_EQ(allocated_after_request_from_c(1000, 1), 1024);
  EXPECT_EQ(stats_of(1).reserved.current, 2 * kMiB);
  EXPECT_EQ(stats_of(0).reserved.current, 0);
  EXPECT_EQ(caulk_empty_cache(0), CAULK_OK);
  EXPECT_EQ(caulk_simulated_gpu_calls(0, "cuCtxPushCurrent"), 0);
  EXPECT_EQ(caulk_empty_cache(1), CAULK_OK);
  EXPECT_EQ(caulk_reset_peaks(1), CAULK_OK);
  EXPECT_EQ(stats_of(1).reserved.peak, 0);
}

TEST_F(CApi, EachErrorHasAStatusAndAMessage) {
  const auto expect = [](caulk_status status, caulk_status expected, const char* words) {
    EXPECT_EQ(status, expected);
    EXPECT_THAT(caulk_last_error(), HasSubstr(words));
  };
  expect(caulk_configure("limit=lots"), CAULK_INVALID_OPTION, "limit");
  expect(caulk_allocate(&block_, 2 * kGiB, 0, nullptr), CAULK_OUT_OF_MEMORY, "CUDA out of memory.");
  expect(caulk_allocate(&block_, SIZE_MAX, 0, nullptr), CAULK_INVALID_ARGUMENT, "overflowed");
  expect(caulk_allocate(&block_, 1, 2, nullptr), CAULK_INVALID_ARGUMENT, "no GPU 2");
  expect(caulk_allocate(&block_, 1, -1, nullptr), CAULK_INVALID_ARGUMENT, "no GPU -1");
  expect(caulk_allocate(nullptr, 1, 0, nullptr), CAULK_INVALID_ARGUMENT, "pointer is null");
  expect(caulk_configure("limit=1GiB"), CAULK_INVALID_OPTION, "before");
  expect(caulk_start_trace("/dev/null/trace"), CAULK_IO_ERROR, "/dev/null/trace");
  caulk_simulated_gpu_fail(0, "cuMemMap", 0);
  expect(caulk_allocate(&block_, 1, 0, nullptr), CAULK_DRIVER_ERROR, "cuMemMap failed");

  ASSERT_EQ(caulk_allocate(&block_, 1, 0, nullptr), CAULK_OK);
  expect(caulk_deallocate(block_, 1), CAULK_INVALID_POINTER, "foreign");
  EXPECT_EQ(caulk_deallocate(block_, 0), CAULK_OK);
  expect(caulk_deallocate(block_, 0), CAULK_INVALID_POINTER, "double free");
}

TEST_F(CApi, TheBarePairPrintsItsErrorsButNotWithoutEnd) {
  ::testing::internal::CaptureStderr();
  for (int i = 0; i < 1000; ++i) ASSERT_EQ(caulk_malloc(2 * kGiB, 0, nullptr), nullptr);
  const std::string printed = ::testing::internal::GetCapturedStderr();
  EXPECT_THAT(printed, HasSubstr("caulk: CUDA out of memory. Tried to allocate 2.00 GiB"));
  EXPECT_EQ(std::ranges::count(printed, '\n'), 20 * 2 + 1);
}

TEST_F(CApi, OptionsComeFromTheEnvironment) {
  setenv("CAULK_CONF", "limit=4", 1);
  EXPECT_EQ(caulk_allocate(&block_, 1, 0, nullptr), CAULK_INVALID_OPTION);
  EXPECT_THAT(caulk_last_error(), HasSubstr("CAULK_CONF: option limit"));
  setenv("CAULK_CONF", "limit=4MiB", 1);
  EXPECT_EQ(caulk_allocate(&block_, 5 * kMiB, 0, nullptr), CAULK_OUT_OF_MEMORY);
}

TEST_F(CApi, AGpuWithoutVirtualMemoryFallsBackAndSaysSo) {
  setenv("CAULK_SIMULATED_GPU_NO_VMM", "1", 1);
  ::testing::internal::CaptureStderr();
  EXPECT_NE(caulk_malloc(1, 0, nullptr), nullptr);
  EXPECT_THAT(::testing::internal::GetCapturedStderr(), HasSubstr("backing=segments"));
  EXPECT_EQ(caulk_simulated_gpu_calls(0, "cuMemAlloc"), 1);
}

TEST_F(CApi, ACallbackCanMakeRoomAndAPeerCanReachIt) {
  block_ = caulk_malloc(kGiB, 0, nullptr);
  const auto give_up = [](void* block) { caulk_deallocate(block, 0); };
  ASSERT_EQ(caulk_add_free_memory_callback(0, give_up, block_), CAULK_OK);
  ASSERT_EQ(caulk_enable_peer_access(0, 1), CAULK_OK);
  void* const next = caulk_malloc(kGiB, 0, new_stream());
  EXPECT_EQ(caulk_simulated_gpu_can_access(0, next, kGiB, 1), 1);
}

TEST_F(CApi, ATraceHoldsWhatSnapshotsLack) {
  const std::string path =
      std::filesystem::path(::testing::TempDir()) / ("caulk-" + std::to_string(getpid()));
  cudaStream_t stream = new_stream();
  caulk_pool pool = 0;
  ASSERT_EQ(caulk_configure("backing=segments"), CAULK_OK);
  void* const early = caulk_malloc(100, 0, nullptr);
  ASSERT_EQ(caulk_start_trace(path.c_str()), CAULK_OK);
  caulk_record_stream(early, 0, stream);
  caulk_deallocate(early, 0);
  caulk_empty_cache(0);
  caulk_create_pool(&pool, 0, CAULK_POOL_GRAPH);
  caulk_begin_capture(pool, 0, stream);
  caulk_allocate(&block_, 200, 0, stream);
  caulk_end_pool_scope(pool, 0);
  caulk_deallocate(block_, 0);
  caulk_release_pool(pool, 0);
  caulk_retire_stream(0, stream);
  caulk_allocate(&block_, 2 * kGiB, 1, nullptr);
  ASSERT_EQ(caulk_stop_trace(), CAULK_OK);

  std::ostringstream text;
  text << std::ifstream(path).rdbuf();
  std::filesystem::remove(path);
  EXPECT_THAT(text.str(), ::testing::MatchesRegex(R"(caulk-trace 1 recorded
device 0
card 1073741824 room=1073741824
policy caulk:backing=segments
live 0x[0-9a-f]+ 100
record_stream 0x[0-9a-f]+ 1
free_pending 0x[0-9a-f]+
free_done 0x[0-9a-f]+
empty_cache
pool 1 graph
begin_capture 1
alloc 0x[0-9a-f]+ 200 stream=1 pool=1
end_capture 1
free 0x[0-9a-f]+
release_pool 1
retire_stream 1
device 1
card 1073741824 room=1073741824
policy caulk:backing=segments
oom 2147483648 room=1073741824
shortage request=2147483648 device_free=1073741824 device_total=1073741824
end
)"));
}

TEST_F(CApi, AForkedChildCanFreeButNotAllocate) {
  block_ = caulk_malloc(1, 0, nullptr);
  const auto in_child = [&] {
    std::_Exit(caulk_deallocate(block_, 0) == CAULK_OK ? caulk_allocate(&block_, 1, 0, nullptr)
                                                       : 0);
  };
  EXPECT_EXIT(in_child(), ::testing::ExitedWithCode(CAULK_DRIVER_ERROR), "");
}

TEST_F(CApi, AFullDiskFailsTheTraceAndNotTheProgram) {
  ASSERT_EQ(caulk_start_trace("/dev/full"), CAULK_OK);
  for (int i = 0; i < 1000; ++i) ASSERT_EQ(caulk_allocate(&block_, 1, 0, nullptr), CAULK_OK);
  EXPECT_EQ(caulk_stop_trace(), CAULK_IO_ERROR);
  EXPECT_THAT(caulk_last_error(), HasSubstr("No space left"));
}

TEST_F(CApi, TheLimitChangesWhileRunning) {
  size_t bytes = 0;
  EXPECT_EQ(caulk_get_limit(&bytes, 0), CAULK_OK);
  EXPECT_EQ(bytes, SIZE_MAX);
  EXPECT_EQ(caulk_set_limit(0, 64 * kMiB), CAULK_OK);
  EXPECT_EQ(caulk_allocate(&block_, 24 * kMiB, 0, nullptr), CAULK_OK);
  EXPECT_EQ(caulk_available(&bytes, 0), CAULK_OK);
  EXPECT_EQ(bytes, 40 * kMiB);
  EXPECT_EQ(caulk_allocate(&block_, bytes + 1, 0, nullptr), CAULK_OUT_OF_MEMORY);
  EXPECT_EQ(caulk_get_page_size(&bytes, 0), CAULK_OK);
  EXPECT_EQ(bytes, 2 * kMiB);
  EXPECT_EQ(caulk_available(nullptr, 0), CAULK_INVALID_ARGUMENT);
}

TEST_F(CApi, BlocksAndRegionsCanBeLookedAt) {
  char* const first = static_cast<char*>(caulk_malloc(1000, 0, nullptr));
  ASSERT_EQ(caulk_allocate_at(first + 4096, 100, 0), CAULK_OK);
  caulk_block block{};
  caulk_region region{};
  ASSERT_EQ(caulk_block_of(&block, first + 999, 0), CAULK_OK);
  EXPECT_THAT(block, ::testing::FieldsAre(first, 1024, 1000, CAULK_USE_LIVE));
  ASSERT_EQ(caulk_region_of(&region, first + 5000, 0), CAULK_OK);
  EXPECT_THAT(region, ::testing::FieldsAre(first, 2 * kMiB, nullptr, 0, 1, 1));
  EXPECT_EQ(caulk_region_of(&region, &region, 0), CAULK_INVALID_POINTER);

  std::vector<size_t> sizes;
  const auto note = [](const caulk_region*, const caulk_block* each, void* all) {
    static_cast<std::vector<size_t>*>(all)->push_back(each->size);
  };
  EXPECT_EQ(caulk_inspect(0, note, &sizes), CAULK_OK);
  EXPECT_THAT(sizes, ::testing::ElementsAre(1024, 3072, 512, 2 * kMiB - 4608));
  EXPECT_EQ(caulk_check_invariants(0), CAULK_OK);
}

TEST_F(CApi, APoolTakesItsSegmentsFromTwoFunctions) {
  size_t lent = 0;
  const auto lend = [](size_t size, caulk_stream, void* total) {
    void* segment = nullptr;
    if (cudaMalloc(&segment, size) == cudaSuccess) *static_cast<size_t*>(total) += size;
    return segment;
  };
  const auto take_back = [](void* segment, size_t size, caulk_stream, void* total) {
    if (cudaFree(segment) == cudaSuccess) *static_cast<size_t*>(total) -= size;
  };
  caulk_pool pool = 0;
  const caulk_segment_source incomplete = {lend, nullptr, &lent};
  EXPECT_EQ(caulk_create_pool_from(&pool, 0, &incomplete), CAULK_INVALID_ARGUMENT);
  const caulk_segment_source source = {lend, take_back, &lent};
  ASSERT_EQ(caulk_create_pool_from(&pool, 0, &source), CAULK_OK);
  ASSERT_EQ(caulk_allocate_from(&block_, 30 * kMiB, 0, nullptr, pool), CAULK_OK);
  EXPECT_EQ(lent, 30 * kMiB);
  caulk_deallocate(block_, 0);
  caulk_release_pool(pool, 0);
  caulk_empty_cache(0);
  EXPECT_EQ(lent, 0);
}

TEST_F(CApi, PagesAreUsedWithoutRdmaWhereOnlyAccessToSuchPagesIsRefused) {
  setenv("CAULK_SIMULATED_GPU_RDMA", "inaccessible", 1);
  EXPECT_EQ(device_allocator(0).backing().kind, BackingKind::kPages);
  EXPECT_EQ(caulk_allocate(&block_, 64 * kMiB, 0, nullptr), CAULK_OK);
}

TEST_F(CApi, ARefusalToMakePagesResidentIsOutOfMemory) {
  setenv("CAULK_SIMULATED_GPU_FAULT", "residency", 1);
  ASSERT_EQ(caulk_allocate(&block_, 300 * kMiB, 0, nullptr), CAULK_OK);
  EXPECT_EQ(caulk_allocate(&block_, 300 * kMiB, 0, nullptr), CAULK_OUT_OF_MEMORY);
  EXPECT_EQ(caulk_allocate(&block_, 100 * kMiB, 0, nullptr), CAULK_OK);
}

TEST_F(CApi, OverflowGoesOnToAnotherNodeWhenTheNearestIsFull) {
  setenv("CAULK_SIMULATED_GPU_HOST_PAGES", "node_is_full", 1);
  ASSERT_EQ(caulk_configure("overflow=256MiB"), CAULK_OK);
  EXPECT_EQ(caulk_allocate(&block_, 1100 * kMiB, 0, nullptr), CAULK_OK);
}

TEST_F(CApi, OverflowStaysOffIfACopyFromHostPagesGoesWrong) {
  setenv("CAULK_SIMULATED_GPU_FAULT", "host_copy", 1);
  ASSERT_EQ(caulk_configure("overflow=256MiB"), CAULK_OK);
  EXPECT_THAT(device_allocator(0).backing().no_overflow_reason, HasSubstr("from host pages"));
}

TEST_F(CApi, AGpuThatIsNoPeerIsRefusedBeforeAnyPageIsMapped) {
  setenv("CAULK_SIMULATED_GPU_NO_PEERS", "1", 1);
  EXPECT_EQ(caulk_enable_peer_access(0, 1), CAULK_INVALID_ARGUMENT);
  EXPECT_EQ(caulk_allocate(&block_, kMiB, 0, nullptr), CAULK_OK);
}

TEST_F(CApi, ABlockIsHeldBackForAnotherGpuOnlyWhileThatIsBusy) {
  ASSERT_EQ(cudaSetDevice(1), cudaSuccess);
  cudaStream_t other = new_stream();
  ASSERT_EQ(caulk_allocate(&block_, 64 * kMiB, 0, nullptr), CAULK_OK);
  ASSERT_EQ(caulk_record_stream(block_, 0, other), CAULK_OK);
  ASSERT_EQ(caulk_deallocate(block_, 0), CAULK_OK);
  void* next = nullptr;
  ASSERT_EQ(caulk_allocate(&next, 64 * kMiB, 0, nullptr), CAULK_OK);
  EXPECT_NE(next, block_);
  ASSERT_EQ(cudaDeviceSynchronize(), cudaSuccess);
  ASSERT_EQ(caulk_allocate(&next, 64 * kMiB, 0, nullptr), CAULK_OK);
  EXPECT_EQ(next, block_);
}

// One for each kind of hazard, to prove that the tests above would notice.
class UnsafeProgram : public CApi {
 protected:
  // Allocates a block that fills a segment.
  void start(Hazard expected) {
    expected_hazard_ = expected;
    ASSERT_EQ(caulk_configure("backing=segments"), CAULK_OK);
    allocate();
  }
  void allocate() { block_ = caulk_malloc(40 * kMiB, 0, nullptr); }
  void free() { caulk_deallocate(block_, 0); }
};

TEST_F(UnsafeProgram, WritesThroughAStalePointer) {
  start(Hazard::kOverlap);
  free();
  caulk_simulated_gpu_begin_block(0, block_, 512, nullptr);
  allocate();
}

TEST_F(UnsafeProgram, ForgetsRecordStream) {
  start(Hazard::kUnorderedReuse);
  caulk_simulated_gpu_use_block(0, block_, new_stream());
  free();
  allocate();
}

TEST_F(UnsafeProgram, GivesALiveBlockToCudaFree) {
  start(Hazard::kReleasedInUse);
  cudaFree(block_);
}

TEST_F(CApi, PagesTurnNcclsGraphRegistrationOff) {
  unsetenv("NCCL_GRAPH_REGISTER");
  ASSERT_EQ(caulk_set_backing(CAULK_BACKING_SEGMENTS), CAULK_OK);
  caulk_free(caulk_malloc(kMiB, 0, nullptr), 0, 0, nullptr);
  EXPECT_EQ(std::getenv("NCCL_GRAPH_REGISTER"), nullptr);
  ASSERT_EQ(caulk_set_backing(CAULK_BACKING_PAGES), CAULK_OK);
  EXPECT_STREQ(std::getenv("NCCL_GRAPH_REGISTER"), "0");
}

TEST_F(UnsafeProgram, GivesACachedBlockToCudaFree) {
  start(Hazard::kUnbacked);
  free();
  cudaFree(block_);
  allocate();
}

TEST_F(UnsafeProgram, DestroysAStreamThatItPromisedToKeep) {
  start(Hazard::kIllegalCall);
  cudaStream_t stream = new_stream();
  caulk_keep_stream(0, stream);
  caulk_record_stream(block_, 0, stream);
  cudaStreamDestroy(stream);
  free();
}

}  // namespace
}  // namespace caulk
