// What libcaulk can do to PyTorch without being built against it.
#pragma once

#include <functional>

#include "allocator/torch/counted_pools.hpp"

namespace caulk::torch {

// The hooks of PyTorch's CUDAPluggableAllocator, which silently skips one that is not set.
struct Hooks {
  std::function<void(void*, CUstream_st*)> record_stream;
  std::function<void()> empty_cache;
  std::function<void(double, int)> set_memory_fraction;
  std::function<void(int, MempoolId, TorchFilter)> begin_pool;
  std::function<void(int, MempoolId)> end_pool;
  std::function<void(int, MempoolId)> release_pool;
};

// Whether a plug-in has replaced PyTorch's own allocator. Throws `Error` if that cannot be told.
bool has_plugged_allocator();

// Sets all the hooks of that plug-in, or sets none and throws `Error`.
void set_hooks(const Hooks& hooks);

// Throws the C++ type that becomes torch.OutOfMemoryError, or else a std::runtime_error.
[[noreturn]] void throw_out_of_memory(const char* message);

}  // namespace caulk::torch
