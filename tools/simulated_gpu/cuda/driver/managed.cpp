// Managed memory, in both APIs. Where it lies is the driver's affair, so hints change nothing.
#include <cuda.h>

#include "tools/simulated_gpu/cuda/managed_memory.hpp"
#include "tools/simulated_gpu/cuda/runtime/calls.hpp"

// NOLINTBEGIN(readability-*): the parameters are not named as in CUDA's headers.
namespace caulk::simulated_gpu {
namespace {

// CUDA 12 and 13 pass different arguments after these two, under the same names.
void check_hint(Address start, size_t size) {
  const std::optional<ManagedMemory::Range> range = ManagedMemory::get().range_at(start);
  if (!range || size > range->extent.end - start) refuse(kInvalidValue);
}

}  // namespace

CAULK_CUDA_API CUresult cuMemAllocManaged(CUdeviceptr* address, size_t size, unsigned) {
  return static_cast<CUresult>(code_of([&] {
    CUdevice device = 0;
    if (size == 0 || cuCtxGetDevice(&device) != CUDA_SUCCESS) refuse(kInvalidValue);
    *address = raw(ManagedMemory::get().allocate(size, device));
  }));
}

CAULK_CUDA_API CUresult cuMemPrefetchAsync(CUdeviceptr start, size_t size, CUmemLocation, unsigned,
                                           CUstream) {
  return static_cast<CUresult>(code_of([&] { check_hint(Address{start}, size); }));
}

CAULK_CUDA_API CUresult cuMemAdvise(CUdeviceptr start, size_t size, CUmem_advise, CUmemLocation) {
  return static_cast<CUresult>(code_of([&] { check_hint(Address{start}, size); }));
}

CAULK_CUDA_API cudaError_t cudaMallocManaged(void** pointer, size_t size, unsigned) {
  return runtime_call([&] {
    *pointer = nullptr;
    if (size == 0) return;
    *pointer = pointer_to(ManagedMemory::get().allocate(size, gpu(current_device()).ordinal()));
  });
}

CAULK_CUDA_API cudaError_t cudaMemPrefetchAsync(const void* start, size_t size, cudaMemLocation,
                                                unsigned, cudaStream_t) {
  return runtime_call([&] { check_hint(address_of(start), size); });
}

CAULK_CUDA_API cudaError_t cudaMemAdvise(const void* start, size_t size, cudaMemoryAdvise,
                                         cudaMemLocation) {
  return runtime_call([&] { check_hint(address_of(start), size); });
}

CAULK_CUDA_API cudaError_t cudaStreamAttachMemAsync(cudaStream_t, void* start, size_t size,
                                                    unsigned) {
  return runtime_call([&] { check_hint(address_of(start), size); });
}

}  // namespace caulk::simulated_gpu
// NOLINTEND(readability-*)
