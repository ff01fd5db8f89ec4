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

// Throws the reason, unless it is a free that is ignored.
[[gnu::cold]] void refuse_to_deallocate(void* pointer, int device);

inline void deallocate(void* pointer, int device) {
  Allocator* const allocator = find(device);
  if (allocator == nullptr || !allocator->try_deallocate(pointer))
    refuse_to_deallocate(pointer, device);
}

template <typename Visitor>
void for_each(Visitor visit) {
  for (int device = 0; device < static_cast<int>(kMaxDevices); ++device) {
    if (Allocator* const allocator = find(device)) visit(device, *allocator);
  }
}

}  // namespace caulk::registry
