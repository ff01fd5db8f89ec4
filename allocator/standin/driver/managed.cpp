// The driver API: managed memory, which here stays on the card.
#include <cuda.h>

#include "allocator/standin/gaps.hpp"
#include "allocator/standin/runtime/calls.hpp"

// NOLINTBEGIN(readability-*): the parameters are not named as in CUDA's headers.
namespace caulk::standin {

CAULK_DOUBLE_API CUresult cuMemAllocManaged(CUdeviceptr* address, size_t size, unsigned) {
  note_uncounted("the room that managed memory would give back by moving to the host");
  return static_cast<CUresult>(code_of([&] {
    in_context(current_device(), [&](Device& device) {
      *address = raw(or_out_of_memory(device.allocate_segment(size)));
    });
  }));
}

}  // namespace caulk::standin
// NOLINTEND(readability-*)
