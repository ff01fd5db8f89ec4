// The process's allocators, one for each GPU that it uses.
//
// Nothing here is ever destroyed. Blocks are still freed during exit, when CUDA may be gone.
#pragma once

#include <array>
#include <atomic>
#include <cstddef>

#include "caulk/allocator.hpp"

namespace caulk::registry {

inline constexpr std::size_t kMaxDevices = 128;
inline constinit std::array<std::atomic<Allocator*>, kMaxDevices> allocators{};

Allocator& create(int device);
// The options that allocators are made with.
Options options();

// Null if the device has no allocator yet.
inline Allocator* find(int device) {
  const auto index = static_cast<std::size_t>(device);
  return index < kMaxDevices ? allocators[index].load(std::memory_order_acquire) : nullptr;
}

inline Allocator& get(int device) {
  Allocator* const allocator = find(device);
  return allocator != nullptr ? *allocator : create(device);
}

// Throws `Error` with `kInvalidPointer` if the device has no allocator.
Allocator& owner_on(int device);

void deallocate_without_allocator(void* pointer, int device);

inline void deallocate(void* pointer, int device) {
  Allocator* const allocator = find(device);
  allocator != nullptr ? allocator->deallocate(pointer)
                       : deallocate_without_allocator(pointer, device);
}

template <typename Visitor>
void for_each(Visitor visit) {
  for (int device = 0; device < static_cast<int>(kMaxDevices); ++device) {
    if (Allocator* const allocator = find(device)) visit(device, *allocator);
  }
}

}  // namespace caulk::registry
