// Tells PyTorch's calls of caulk_malloc and caulk_free from any other program's.
#pragma once

#include <atomic>
#include <cstdint>

namespace caulk::torch {

// Whether the present call comes from a CUDAPluggableAllocator, even through a wrapper. It is slow.
bool is_called_by_pytorch();

// The libraries whose calls have been found not to be PyTorch's, so that each is asked about once.
// Neither member takes a lock of Caulk's, and the list only grows.
class OtherCallers {
 public:
  bool contains(const void* code) const {
    const auto address = reinterpret_cast<std::uintptr_t>(code);
    for (const Code* each = newest_.load(std::memory_order_acquire); each != nullptr;
         each = each->older) {
      if (address - each->start < each->size) return true;
    }
    return false;
  }

  // Adds all the code of the library that `code` lies in.
  void add(const void* code);

 private:
  struct Code {
    std::uintptr_t start = 0;
    std::uintptr_t size = 0;
    const Code* older = nullptr;
  };

  std::atomic<const Code*> newest_{nullptr};
};

}  // namespace caulk::torch
