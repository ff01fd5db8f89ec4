// cuFFT. PyTorch allocates a plan's workspace, but only the real library knows its size.
#include <cstddef>

#include "tools/simulated_gpu/cuda/stubs.hpp"

// NOLINTBEGIN(readability-identifier-naming): cuFFT's names.
namespace caulk::simulated_gpu {

CAULK_CUDA_API int cufftCreate(int* plan) {
  *plan = 1;
  return 0;
}

NEEDS_NO_MEMORY(cufftMakePlan1d, 5, std::size_t, "cuFFT's plans and workspaces")
NEEDS_NO_MEMORY(cufftMakePlanMany, 12, std::size_t, "cuFFT's plans and workspaces")
NEEDS_NO_MEMORY(cufftXtMakePlanMany, 13, std::size_t, "cuFFT's plans and workspaces")
SUCCEEDS(cufftDestroy)
SUCCEEDS(cufftExecC2C)
SUCCEEDS(cufftExecC2R)
SUCCEEDS(cufftExecD2Z)
SUCCEEDS(cufftExecR2C)
SUCCEEDS(cufftExecZ2D)
SUCCEEDS(cufftExecZ2Z)
SUCCEEDS(cufftSetAutoAllocation)
SUCCEEDS(cufftSetStream)
SUCCEEDS(cufftSetWorkArea)
SUCCEEDS(cufftXtExec)

}  // namespace caulk::simulated_gpu
// NOLINTEND(readability-identifier-naming)
