#include "allocator/torch/callers.hpp"

#include <link.h>

#include <span>

#include "allocator/torch/native_stack.hpp"

namespace caulk::torch {

bool is_called_by_pytorch() {
  // Room for Caulk's own frames, a std::function's with no inlining, and a wrapper's.
  constexpr int kDepth = 16;
  return !innermost_function("_ZN5torch4cuda22CUDAPluggableAllocator", kDepth).empty();
}

void OtherCallers::add(const void* code) {
  // Code that was made at run time is in no library, and stands for itself alone.
  auto* const added = new Code{reinterpret_cast<std::uintptr_t>(code), 1, newest_.load()};
  const auto widen = [](dl_phdr_info* library, std::size_t /*size*/, void* context) {
    Code& found = *static_cast<Code*>(context);
    for (const auto& segment : std::span(library->dlpi_phdr, library->dlpi_phnum)) {
      const std::uintptr_t start = library->dlpi_addr + segment.p_vaddr;
      if (segment.p_type != PT_LOAD || found.start - start >= segment.p_memsz) continue;
      found.start = start;
      found.size = segment.p_memsz;
      return 1;
    }
    return 0;
  };
  dl_iterate_phdr(widen, added);
  while (!newest_.compare_exchange_weak(added->older, added)) {
  }
}

}  // namespace caulk::torch
