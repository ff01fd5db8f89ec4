// CUPTI. A profiler starts and stops, and finds that the GPU did nothing.
#include <cuda_runtime_api.h>

#include <cstddef>
#include <cstdint>

#include "tools/simulated_gpu/cuda/stubs.hpp"

// NOLINTBEGIN(readability-identifier-naming): CUPTI's names.
namespace caulk::simulated_gpu {
namespace {

constexpr int kCuptiNoMoreRecords = 12;

}  // namespace

MAKES_HANDLE(cuptiSubscribe)
ANSWERS(cuptiActivityGetNumDroppedRecords, 3, std::size_t, 0)
ANSWERS(cuptiGetCallbackName, 3, const char*, "")
ANSWERS(cuptiGetResultString, 2, const char*, kRefusal)
SUCCEEDS(cuptiActivityDisable)
SUCCEEDS(cuptiActivityEnable)
SUCCEEDS(cuptiActivityEnableCudaEventDeviceTimestamps)
SUCCEEDS(cuptiActivityEnableDriverApi)
SUCCEEDS(cuptiActivityEnableRuntimeApi)
SUCCEEDS(cuptiActivityFlushAll)
SUCCEEDS(cuptiActivityPopExternalCorrelationId)
SUCCEEDS(cuptiActivityPushExternalCorrelationId)
SUCCEEDS(cuptiActivityRegisterCallbacks)
SUCCEEDS(cuptiActivityRegisterTimestampCallback)
SUCCEEDS(cuptiActivitySetAttribute)
SUCCEEDS(cuptiEnableCallback)
SUCCEEDS(cuptiEnableDomain)
SUCCEEDS(cuptiFinalize)
SUCCEEDS(cuptiUnsubscribe)

// CUPTI writes 13.2 as 130200, and the runtime as 13020.
CAULK_CUDA_API int cuptiGetVersion(std::uint32_t* version) {
  *version = CUDART_VERSION * 10;
  return 0;
}

CAULK_CUDA_API int cuptiActivityGetNextRecord() { return kCuptiNoMoreRecords; }

}  // namespace caulk::simulated_gpu
// NOLINTEND(readability-identifier-naming)
