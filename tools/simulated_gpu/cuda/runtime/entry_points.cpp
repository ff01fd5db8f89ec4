// The runtime API: looking up the driver's functions.
#include "tools/simulated_gpu/cuda/gaps.hpp"
#include "tools/simulated_gpu/cuda/runtime/calls.hpp"

// NOLINTBEGIN(readability-*): the parameters are not named as in CUDA's headers.
namespace caulk::simulated_gpu {
namespace {

// PyTorch insists on finding functions that it seldom calls, and may know newer ones than the
// headers that this was built with.
int refuse_newer_function() {
  note_unsupported("a function of CUDA", "newer than the simulated driver");
  return kNotSupported;
}

cudaError_t find_entry_point(const char* symbol, void** function,
                             cudaDriverEntryPointQueryResult* status) {
  *function = find_driver_function(symbol);
  if (*function == nullptr) *function = reinterpret_cast<void*>(&refuse_newer_function);
  if (status != nullptr) *status = cudaDriverEntryPointSuccess;
  return cudaSuccess;
}

}  // namespace

CAULK_CUDA_API cudaError_t
cudaGetDriverEntryPointByVersion(const char* symbol, void** function, unsigned, unsigned long long,
                                 cudaDriverEntryPointQueryResult* status) {
  return find_entry_point(symbol, function, status);
}

CAULK_CUDA_API cudaError_t cudaGetDriverEntryPoint(const char* symbol, void** function,
                                                   unsigned long long,
                                                   cudaDriverEntryPointQueryResult* status) {
  return find_entry_point(symbol, function, status);
}

}  // namespace caulk::simulated_gpu
// NOLINTEND(readability-*)
