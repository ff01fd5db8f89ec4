// The driver's entry points, found at run time so that libcaulk links no CUDA library.
#pragma once

#include <cuda.h>
#include <cudaTypedefs.h>

// Each call is pinned to the version that introduced its signature. Asking for CUDA_VERSION
// instead would fail on older drivers, and would change some signatures on newer ones.
#define CAULK_DRIVER_CALLS(X)                 \
  X(cuInit, 2000)                             \
  X(cuGetErrorString, 6000)                   \
  X(cuDeviceGet, 2000)                        \
  X(cuDeviceGetCount, 2000)                   \
  X(cuDeviceCanAccessPeer, 4000)              \
  X(cuDeviceGetAttribute, 2000)               \
  X(cuDevicePrimaryCtxRetain, 7000)           \
  X(cuDevicePrimaryCtxRelease, 11000)         \
  X(cuCtxPushCurrent, 4000)                   \
  X(cuCtxPopCurrent, 4000)                    \
  X(cuCtxGetDevice, 2000)                     \
  X(cuCtxSynchronize, 2000)                   \
  X(cuThreadExchangeStreamCaptureMode, 10010) \
  X(cuMemGetInfo, 3020)                       \
  X(cuMemAlloc, 3020)                         \
  X(cuMemFree, 3020)                          \
  X(cuMemcpyHtoD, 3020)                       \
  X(cuMemcpyDtoH, 3020)                       \
  X(cuMemGetAllocationGranularity, 10020)     \
  X(cuMemAddressReserve, 10020)               \
  X(cuMemAddressFree, 10020)                  \
  X(cuMemCreate, 10020)                       \
  X(cuMemRelease, 10020)                      \
  X(cuMemMap, 10020)                          \
  X(cuMemSetAccess, 10020)                    \
  X(cuMemUnmap, 10020)                        \
  X(cuEventCreate, 2000)                      \
  X(cuEventDestroy, 4000)                     \
  X(cuEventRecord, 2000)                      \
  X(cuEventQuery, 2000)                       \
  X(cuEventSynchronize, 2000)                 \
  X(cuStreamCreate, 2000)                     \
  X(cuStreamDestroy, 4000)                    \
  X(cuStreamGetCtx, 9020)                     \
  X(cuStreamWaitEvent, 3020)                  \
  X(cuStreamSynchronize, 2000)                \
  X(cuStreamIsCapturing, 10000)

namespace caulk::cuda {

struct Driver {
  // cuda.h renames some of these members (cuMemAlloc to cuMemAlloc_v2), and their uses alike.
#define CAULK_DECLARE_CALL(name, version) PFN_##name##_v##version name = nullptr;
  CAULK_DRIVER_CALLS(CAULK_DECLARE_CALL)
#undef CAULK_DECLARE_CALL
  // Null before CUDA 12.5.
  PFN_cuCtxRecordEvent_v12050 cuCtxRecordEvent = nullptr;  // NOLINT(readability-identifier-naming)

  // Loads and initialises the driver once. Throws DriverError, and tries again on the next call.
  static const Driver& get();

  // Any other entry point. Throws DriverError if there is none.
  static void* find(const char* name, int version);

  // Throws DriverError unless `result` is success.
  void check(CUresult result, const char* call) const;
};

}  // namespace caulk::cuda
