// A refusal for each function in CUDA's headers, so that whatever a program calls is named. They
// are weak, and so give way to the functions that are simulated.
#include "tools/simulated_gpu/cuda/gaps.hpp"
#include "tools/simulated_gpu/cuda/machine.hpp"

namespace caulk::simulated_gpu {

#define CUDA_FUNCTION(name)                         \
  CAULK_CUDA_API __attribute__((weak)) int name() { \
    note_unsupported("a function of CUDA", #name);  \
    return kNotSupported;                           \
  }

#include "cuda_functions.inc"

}  // namespace caulk::simulated_gpu
