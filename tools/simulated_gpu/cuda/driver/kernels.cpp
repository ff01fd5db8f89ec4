// The driver API: loading and launching kernels that were compiled at run time, as Triton's are.
#include <cuda.h>

#include "tools/simulated_gpu/cuda/runtime/calls.hpp"
#include "tools/simulated_gpu/cuda/stubs.hpp"

// NOLINTBEGIN(readability-*): the parameters are not named as in CUDA's headers.
namespace caulk::simulated_gpu {
namespace {

CUresult launch_kernel(CUstream stream) {
  Machine::get().note_kernel();
  return static_cast<CUresult>(code_of([&] { launch_on(stream); }));
}

}  // namespace

CAULK_CUDA_API CUresult cuModuleLoadData(CUmodule* module, const void*) {
  *module = static_cast<CUmodule>(opaque_handle());
  return CUDA_SUCCESS;
}

CAULK_CUDA_API CUresult cuModuleLoadDataEx(CUmodule* module, const void* image, unsigned,
                                           CUjit_option*, void**) {
  return cuModuleLoadData(module, image);
}

CAULK_CUDA_API CUresult cuModuleLoad(CUmodule* module, const char*) {
  return cuModuleLoadData(module, nullptr);
}

CAULK_CUDA_API CUresult cuModuleGetFunction(CUfunction* function, CUmodule, const char*) {
  *function = static_cast<CUfunction>(opaque_handle());
  return CUDA_SUCCESS;
}

// Every kernel is a small one that spills nothing, so no autotuner rejects it.
CAULK_CUDA_API CUresult cuFuncGetAttribute(int* value, CUfunction_attribute attribute, CUfunction) {
  cudaFuncAttributes kernel{};
  cudaFuncGetAttributes(&kernel, nullptr);
  switch (attribute) {
    case CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK: *value = kernel.maxThreadsPerBlock; break;
    case CU_FUNC_ATTRIBUTE_NUM_REGS: *value = kernel.numRegs; break;
    case CU_FUNC_ATTRIBUTE_PTX_VERSION: *value = kernel.ptxVersion; break;
    case CU_FUNC_ATTRIBUTE_BINARY_VERSION: *value = kernel.binaryVersion; break;
    default: *value = 0;
  }
  return CUDA_SUCCESS;
}

CAULK_CUDA_API CUresult cuOccupancyMaxActiveBlocksPerMultiprocessor(int* blocks, CUfunction,
                                                                    int threads, size_t shared) {
  return static_cast<CUresult>(
      cudaOccupancyMaxActiveBlocksPerMultiprocessor(blocks, nullptr, threads, shared));
}

CAULK_CUDA_API CUresult cuOccupancyMaxActiveClusters(int* clusters, CUfunction,
                                                     const CUlaunchConfig*) {
  *clusters = Machine::get().card().processors;
  return CUDA_SUCCESS;
}

// No kernel has a stack, a heap or a buffer for printing.
CAULK_CUDA_API CUresult cuCtxGetLimit(size_t* value, CUlimit) {
  *value = 0;
  return CUDA_SUCCESS;
}

CAULK_CUDA_API CUresult cuLaunchKernelEx(const CUlaunchConfig* config, CUfunction, void**, void**) {
  return launch_kernel(config->hStream);
}

CAULK_CUDA_API CUresult cuLaunchKernel(CUfunction, unsigned, unsigned, unsigned, unsigned, unsigned,
                                       unsigned, unsigned, CUstream stream, void**, void**) {
  return launch_kernel(stream);
}

CAULK_CUDA_API CUresult cuLaunchCooperativeKernel(CUfunction, unsigned, unsigned, unsigned,
                                                  unsigned, unsigned, unsigned, unsigned,
                                                  CUstream stream, void**) {
  return launch_kernel(stream);
}

}  // namespace caulk::simulated_gpu
// NOLINTEND(readability-*)
