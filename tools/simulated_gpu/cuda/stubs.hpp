// One-line definitions for the hundreds of library calls that have little to do where no kernel
// runs. They name no parameter, so the build needs none of the libraries' headers. That is sound
// because on Linux a function may ignore its arguments, and each library's status for success is 0.
#pragma once

#include <atomic>
#include <bit>
#include <cstdarg>
#include <cstddef>
#include <cstdint>

#include "tools/simulated_gpu/cuda/gaps.hpp"
#include "tools/simulated_gpu/cuda/machine.hpp"

namespace caulk::simulated_gpu {

// For an object that nothing looks into. Callers take null for a failure, and tell objects apart by
// their handles: PyTorch keeps a workspace for each of cuBLAS's.
inline void* opaque_handle() {
  static std::atomic<std::uintptr_t> made;
  return std::bit_cast<void*>(++made * alignof(std::max_align_t));
}

// Each integer and pointer is passed as one word, whether or not the function is variadic.
inline void* skip_to_argument(int position, std::va_list& after_first) {
  for (int skipped = 2; skipped < position; ++skipped) va_arg(after_first, void*);
  return va_arg(after_first, void*);
}

}  // namespace caulk::simulated_gpu

#define SUCCEEDS(name) \
  CAULK_CUDA_API int name() { return 0; }

#define SUCCEEDS_UNCOUNTED(name, memory) \
  CAULK_CUDA_API int name() {            \
    note_uncounted(memory);              \
    return 0;                            \
  }

#define MAKES_HANDLE(name)                 \
  CAULK_CUDA_API int name(void** handle) { \
    *handle = opaque_handle();             \
    return 0;                              \
  }

// `status` may use `argument`, the one at `position`. That counts from 1, and must be 2 or more.
// Floating-point numbers and structures that are passed by value must not come before it.
#define WITH_ARGUMENT(name, position, status)                \
  CAULK_CUDA_API int name(void* first, ...) {                \
    std::va_list rest;                                       \
    va_start(rest, first);                                   \
    void* const argument = skip_to_argument(position, rest); \
    va_end(rest);                                            \
    return status;                                           \
  }

#define ANSWERS(name, position, Type, value) \
  WITH_ARGUMENT(name, position, (*static_cast<Type*>(argument) = value, 0))

// For a query on how much memory a call needs, which only the real library knows.
#define NEEDS_NO_MEMORY(name, position, Type, memory) \
  ANSWERS(name, position, Type, (note_uncounted(memory), Type{}))

// The label lets it define a function that CUDA's headers declare with other parameters.
#define REFUSES(name, feature, status)                    \
  CAULK_CUDA_API std::int64_t refuse_##name() asm(#name); \
  std::int64_t refuse_##name() {                          \
    note_unsupported(feature, #name);                     \
    return status;                                        \
  }

// Applies a macro to a routine's name for single, double, complex and double complex numbers.
#define IN_EACH_PRECISION(DEFINE, library, routine, ...) \
  DEFINE(library##S##routine __VA_OPT__(, ) __VA_ARGS__) \
  DEFINE(library##D##routine __VA_OPT__(, ) __VA_ARGS__) \
  DEFINE(library##C##routine __VA_OPT__(, ) __VA_ARGS__) \
  DEFINE(library##Z##routine __VA_OPT__(, ) __VA_ARGS__)
