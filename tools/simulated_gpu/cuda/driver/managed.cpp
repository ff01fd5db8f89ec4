// The driver API: managed memory, which here stays on the card.
#include <cuda.h>

#include "tools/simulated_gpu/cuda/gaps.hpp"
#include "tools/simulated_gpu/cuda/runtime/calls.hpp"

// NOLINTBEGIN(readability-*): the parameters are not named as in CUDA's headers.
namespace caulk::simulated_gpu {

CAULK_CUDA_API CUresult cuMemAllocManaged(CUdeviceptr* address, size_t size, unsigned) {
  note_uncounted("the room that managed memory would give back by moving to the host");
  return static_cast<CUresult>(code_of([&] {
    in_context(current_device(), [&](Device& device) {
      *address = raw(or_out_of_memory(device.allocate_segment(size)));
    });
  }));
}

}  // namespace caulk::simulated_gpu
// NOLINTEND(readability-*)
