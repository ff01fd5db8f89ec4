// The runtime API: errors, devices and kernel launches.
#include <algorithm>
#include <cstdio>
#include <utility>

#include "tools/simulated_gpu/cuda/runtime/calls.hpp"
#include "tools/simulated_gpu/cuda/stubs.hpp"

// The parameters are named as CUDA's headers have them, or not at all.
// NOLINTBEGIN(readability-*, bugprone-reserved-identifier)
namespace caulk::simulated_gpu {
namespace {

// Between the brackets of a kernel's call and its launch.
thread_local cudaLaunchConfig_t configured{};

// A real driver refuses a grid that is too large, and a large batch is what makes one.
cudaError_t launch(dim3 grid, cudaStream_t stream) {
  return runtime_call([&] {
    const auto exceeds = [](unsigned blocks, cudaDeviceAttr limit) {
      return std::cmp_greater(blocks, device_attribute(limit, current_device()));
    };
    if (exceeds(grid.x, cudaDevAttrMaxGridDimX) || exceeds(grid.y, cudaDevAttrMaxGridDimY) ||
        exceeds(grid.z, cudaDevAttrMaxGridDimZ))
      refuse(cudaErrorInvalidConfiguration);
    launch_on(stream);
  });
}

}  // namespace

cudaError_t& last_error() {
  thread_local cudaError_t error = cudaSuccess;
  return error;
}

CAULK_CUDA_API cudaError_t cudaGetLastError() { return std::exchange(last_error(), cudaSuccess); }
CAULK_CUDA_API cudaError_t cudaPeekAtLastError() { return last_error(); }

CAULK_CUDA_API const char* cudaGetErrorString(cudaError_t error) {
  thread_local std::array<char, 64> text;
  if (error == cudaErrorMemoryAllocation) return "out of memory";
  if (error == cudaErrorInvalidConfiguration) return "invalid configuration argument";
  if (error == cudaErrorNotSupported) return "not supported by the simulated GPU";
  std::snprintf(text.data(), text.size(), "error %d of the simulated GPU", error);
  return text.data();
}

CAULK_CUDA_API const char* cudaGetErrorName(cudaError_t error) { return cudaGetErrorString(error); }

CAULK_CUDA_API cudaError_t cudaDriverGetVersion(int* version) {
  return runtime_call([&] { *version = CUDART_VERSION; });
}

CAULK_CUDA_API cudaError_t cudaRuntimeGetVersion(int* version) {
  return cudaDriverGetVersion(version);
}

CAULK_CUDA_API cudaError_t cudaGetDeviceCount(int* count) {
  return runtime_call([&] { *count = Machine::get().count(); });
}

CAULK_CUDA_API cudaError_t cudaGetDevice(int* device) {
  *device = current_device();
  return cudaSuccess;
}

CAULK_CUDA_API cudaError_t cudaSetDevice(int device) {
  return runtime_call([&] { current_device() = gpu(device).ordinal(); });
}

CAULK_CUDA_API cudaError_t cudaDeviceSynchronize() {
  return runtime_call(
      [] { in_context(current_device(), [](Device& each) { each.synchronize(); }); });
}

CAULK_CUDA_API cudaError_t cudaDeviceCanAccessPeer(int* can, int device, int peer) {
  return runtime_call([&] { *can = device != peer && Machine::has_peer_access(); });
}

CAULK_CUDA_API cudaError_t cudaDeviceGetPCIBusId(char* id, int length, int device) {
  std::snprintf(id, static_cast<size_t>(length), "0000:%02x:00.0", device);
  return cudaSuccess;
}

CAULK_CUDA_API cudaError_t cudaDeviceGetStreamPriorityRange(int* least, int* greatest) {
  *least = 0;
  *greatest = -5;
  return cudaSuccess;
}

CAULK_CUDA_API cudaError_t cudaFuncGetAttributes(cudaFuncAttributes* attributes, const void*) {
  // Only the leading fields, which every version has.
  attributes->sharedSizeBytes = attributes->constSizeBytes = attributes->localSizeBytes = 0;
  attributes->maxThreadsPerBlock = 1024;
  attributes->numRegs = 32;
  // CUB accepts only a version that it was compiled for. Every build of PyTorch has 7.5, and from
  // there on the first of each generation.
  const int generation = Machine::get().card().capability / 10 * 10;
  attributes->ptxVersion = attributes->binaryVersion = std::max(75, generation);
  return cudaSuccess;
}

CAULK_CUDA_API cudaError_t cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(int* blocks,
                                                                                  const void*, int,
                                                                                  size_t,
                                                                                  unsigned) {
  *blocks = 2;
  return cudaSuccess;
}

CAULK_CUDA_API cudaError_t cudaOccupancyMaxActiveBlocksPerMultiprocessor(int* blocks,
                                                                         const void* kernel,
                                                                         int threads,
                                                                         size_t shared) {
  return cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(blocks, kernel, threads, shared, 0);
}

CAULK_CUDA_API unsigned __cudaPushCallConfiguration(dim3 grid, dim3, size_t, cudaStream_t stream) {
  configured.gridDim = grid;
  configured.stream = stream;
  return 0;
}

CAULK_CUDA_API cudaError_t __cudaPopCallConfiguration(dim3* grid, dim3*, size_t*, void* stream) {
  *grid = configured.gridDim;
  *static_cast<cudaStream_t*>(stream) = configured.stream;
  return cudaSuccess;
}

CAULK_CUDA_API cudaError_t cudaLaunchKernel(const void*, dim3 grid, dim3, void**, size_t,
                                            cudaStream_t stream) {
  return launch(grid, stream);
}

CAULK_CUDA_API cudaError_t __cudaLaunchKernel(cudaKernel_t, dim3 grid, dim3, void**, size_t,
                                              cudaStream_t stream) {
  return launch(grid, stream);
}

CAULK_CUDA_API cudaError_t cudaLaunchKernelExC(const cudaLaunchConfig_t* config, const void*,
                                               void**) {
  return launch(config->gridDim, config->stream);
}

CAULK_CUDA_API cudaError_t cudaLaunchCooperativeKernel(const void*, dim3 grid, dim3, void**, size_t,
                                                       cudaStream_t stream) {
  return launch(grid, stream);
}

CAULK_CUDA_API cudaError_t cudaLibraryLoadData(cudaLibrary_t* library, const void*, cudaJitOption*,
                                               void**, unsigned, cudaLibraryOption*, void**,
                                               unsigned) {
  *library = static_cast<cudaLibrary_t>(opaque_handle());
  return cudaSuccess;
}

CAULK_CUDA_API cudaError_t cudaLibraryLoadFromFile(cudaLibrary_t* library, const char*,
                                                   cudaJitOption*, void**, unsigned,
                                                   cudaLibraryOption*, void**, unsigned) {
  *library = static_cast<cudaLibrary_t>(opaque_handle());
  return cudaSuccess;
}

CAULK_CUDA_API cudaError_t cudaLibraryGetKernel(cudaKernel_t* kernel, cudaLibrary_t, const char*) {
  *kernel = static_cast<cudaKernel_t>(opaque_handle());
  return cudaSuccess;
}

CAULK_CUDA_API cudaError_t cudaLibraryGetKernelCount(unsigned* count, cudaLibrary_t) {
  *count = 1;
  return cudaSuccess;
}

}  // namespace caulk::simulated_gpu
// NOLINTEND(readability-*, bugprone-reserved-identifier)
