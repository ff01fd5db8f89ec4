// caulk_malloc and caulk_free, which C programs call and CUDAPluggableAllocator loads.
#include <stdexcept>

#include "allocator/api/registry.hpp"
#include "allocator/api/status.hpp"
#include "allocator/torch/callers.hpp"
#include "allocator/torch/hooks.hpp"
#include "allocator/torch/pytorch_symbols.hpp"

namespace caulk::torch {
namespace {

constinit OtherCallers other_callers;

[[gnu::cold, gnu::noinline]] void* allocate_for_new_caller(const void* caller, std::size_t size,
                                                           int device, Stream stream) {
  if (is_called_by_pytorch()) return allocate_first(size, device, stream);
  other_callers.add(caller);
  return registry::get(device).allocate(size, stream);
}

// Call it inside a catch block. As its main allocator's, PyTorch would give a null pointer to a
// kernel. For a MemPool, it takes one as the sign to free its cache and ask again.
[[gnu::cold, gnu::noinline]] void report_failure() {
  const caulk_status status = note_current_exception();
  if (!is_called_by_pytorch()) return print_last_error();
  if (status != CAULK_OUT_OF_MEMORY) throw std::runtime_error(caulk_last_error());
  if (!only_feeds_pools) throw_out_of_memory(caulk_last_error());
}

// PyTorch frees a pool's segment in order to use the memory itself.
[[gnu::cold, gnu::noinline]] void give_back_for_pool(int device) {
  if (is_called_by_pytorch() && caulk_empty_cache(device) != CAULK_OK) print_last_error();
}

}  // namespace
}  // namespace caulk::torch

void* caulk_malloc(size_t size, int device, caulk_stream stream) try {
  using namespace caulk::torch;  // NOLINT(google-build-using-namespace)
  if (caulk::Allocator* const ready = find_ready(device)) return ready->allocate(size, stream);
  const void* const caller = __builtin_return_address(0);
  return other_callers.contains(caller) ? caulk::registry::get(device).allocate(size, stream)
                                        : allocate_for_new_caller(caller, size, device, stream);
} catch (...) {
  caulk::torch::report_failure();
  return nullptr;
}

void caulk_free(void* pointer, size_t /*size*/, int device, caulk_stream /*stream*/) {
  if (caulk::status_of([&] { caulk::registry::deallocate(pointer, device); }) != CAULK_OK)
    caulk::print_last_error();
  if (caulk::torch::only_feeds_pools.load(std::memory_order_relaxed))
    caulk::torch::give_back_for_pool(device);
}
