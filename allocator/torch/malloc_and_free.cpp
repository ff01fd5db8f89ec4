// caulk_malloc and caulk_free, which C programs call and CUDAPluggableAllocator loads.
#include <cstdio>
#include <mutex>
#include <stdexcept>

#include "allocator/api/registry.hpp"
#include "allocator/api/status.hpp"
#include "allocator/torch/host.hpp"

namespace caulk::torch {
namespace {

[[gnu::cold]] Allocator& start_and_warn(int device, const void* caller) {
  if (is_in_pytorch(caller)) {
    static std::once_flag warned;
    std::call_once(warned, [] {
      std::fputs(
          "caulk: through caulk_malloc alone, Caulk cannot see record_stream or CUDA graphs, so "
          "programs that use them are unsafe. Use caulk.install() or "
          "caulk.pluggable_allocator().\n",
          stderr);
    });
  }
  return registry::create(device);
}

// PyTorch would give a null pointer to a kernel.
[[gnu::cold]] void report(caulk_status status, const void* caller) {
  if (!is_in_pytorch(caller)) return print_last_error();
  if (status == CAULK_OUT_OF_MEMORY) throw_out_of_memory(caulk_last_error());
  throw std::runtime_error(caulk_last_error());
}

}  // namespace
}  // namespace caulk::torch

void* caulk_malloc(size_t size, int device, caulk_stream stream) {
  const void* const caller = __builtin_return_address(0);
  void* pointer = nullptr;
  const caulk_status status = caulk::status_of([&] {
    caulk::Allocator* const allocator = caulk::registry::find(device);
    pointer = (allocator != nullptr ? *allocator : caulk::torch::start_and_warn(device, caller))
                  .allocate(size, stream);
  });
  if (status != CAULK_OK) caulk::torch::report(status, caller);
  return pointer;
}

void caulk_free(void* pointer, size_t /*size*/, int device, caulk_stream /*stream*/) {
  if (caulk::status_of([&] { caulk::registry::deallocate(pointer, device); }) != CAULK_OK)
    caulk::print_last_error();
}
