// libcaulk.so as it ships, through the real CUDA device, on the test double with two 1 GiB GPUs.
// CTest runs each test in a process of its own.
#include <cuda_runtime_api.h>
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <sstream>

#include "caulk/allocator.hpp"
#include "caulk/caulk.h"
#include "tests/double/hooks.hpp"

extern "C" size_t allocated_after_request_from_c(size_t size, int device);

namespace caulk {
namespace {

using ::testing::HasSubstr;

class CApi : public ::testing::Test {
 protected:
  CApi() {
    setenv("CAULK_DOUBLE_DEVICES", "2", 1);
    setenv("CAULK_DOUBLE_CAPACITY", "1GiB", 1);
    unsetenv("CAULK_CONF");
  }
  ~CApi() override { EXPECT_EQ(caulk_double_hazards(0) + caulk_double_hazards(1), 0); }

  static caulk_stats stats_of(int device) {
    caulk_stats stats{};
    EXPECT_EQ(caulk_get_stats(&stats, sizeof stats, device), CAULK_OK);
    return stats;
  }

  static cudaStream_t new_stream() {
    cudaStream_t stream = nullptr;
    EXPECT_EQ(cudaStreamCreate(&stream), cudaSuccess);
    return stream;
  }

  void* block_ = nullptr;
};

TEST_F(CApi, EachGpuHasItsOwnAllocatorAndAnUnusedOneIsLeftAlone) {
  EXPECT_EQ(allocated_after_request_from_c(1000, 1), 1024);
  EXPECT_EQ(stats_of(1).reserved.current, 2 * kMiB);
  EXPECT_EQ(stats_of(0).reserved.current, 0);
  EXPECT_EQ(caulk_empty_cache(0), CAULK_OK);
  EXPECT_EQ(caulk_double_calls(0, "cuCtxPushCurrent"), 0);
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
  caulk_double_fail(0, "cuMemMap", 0);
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
  setenv("CAULK_DOUBLE_NO_VMM", "1", 1);
  ::testing::internal::CaptureStderr();
  EXPECT_NE(caulk_malloc(1, 0, nullptr), nullptr);
  EXPECT_THAT(::testing::internal::GetCapturedStderr(), HasSubstr("backing=segments"));
  EXPECT_EQ(caulk_double_calls(0, "cuMemAlloc"), 1);
}

TEST_F(CApi, AnOlderCallersStatsAreNotOverrun) {
  ASSERT_NE(caulk_malloc(1, 0, nullptr), nullptr);
  caulk_stats stats{};
  EXPECT_EQ(caulk_get_stats(&stats, sizeof stats.requested, 0), CAULK_OK);
  EXPECT_EQ(stats.requested.current, 1);
  EXPECT_EQ(stats.allocated.current, 0);
}

TEST_F(CApi, ACallbackCanMakeRoomAndAPeerCanReachIt) {
  block_ = caulk_malloc(kGiB, 0, nullptr);
  const auto give_up = [](void* block) { caulk_deallocate(block, 0); };
  ASSERT_EQ(caulk_add_free_memory_callback(0, give_up, block_), CAULK_OK);
  ASSERT_EQ(caulk_enable_peer_access(0, 1), CAULK_OK);
  void* const next = caulk_malloc(kGiB, 0, new_stream());
  EXPECT_EQ(caulk_double_can_access(0, next, kGiB, 1), 1);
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

}  // namespace
}  // namespace caulk
