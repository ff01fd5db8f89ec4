// An allocator for Thrust's containers and for the temporary storage of its algorithms.
#pragma once

#include <thrust/device_ptr.h>
#include <thrust/device_reference.h>

#include <cstddef>
#include <limits>
#include <new>

#include "caulk/memory_resource.hpp"

namespace caulk {

/// Allocates and frees in the order of one stream. For an algorithm, that is the stream it runs on.
/// For a container it must be the default, since that is where Thrust fills and copies them.
template <typename T>
class ThrustAllocator {
 public:
  // NOLINTBEGIN(readability-identifier-naming): the standard's names.
  using value_type = T;
  using pointer = thrust::device_ptr<T>;
  using const_pointer = thrust::device_ptr<const T>;
  using reference = thrust::device_reference<T>;
  using const_reference = thrust::device_reference<const T>;
  // So that a block is always freed on the stream that its container used.
  using propagate_on_container_move_assignment = std::true_type;
  using propagate_on_container_swap = std::true_type;
  // NOLINTEND(readability-identifier-naming)

  explicit ThrustAllocator(MemoryResource resource,
                           cuda::stream_ref stream = cudaStreamLegacy) noexcept
      : resource_(resource), stream_(stream) {}
  template <typename Other>
  ThrustAllocator(const ThrustAllocator<Other>& other) noexcept  // NOLINT(*-explicit-*)
      : resource_(other.resource()), stream_(other.stream()) {}

  pointer allocate(std::size_t count) {
    if (count > std::numeric_limits<std::size_t>::max() / sizeof(T)) {
      throw std::bad_array_new_length();
    }
    return pointer(static_cast<T*>(resource_.allocate(stream_, count * sizeof(T), alignof(T))));
  }
  void deallocate(pointer block, std::size_t count) noexcept {
    resource_.deallocate(stream_, block.get(), count * sizeof(T));
  }

  MemoryResource resource() const noexcept { return resource_; }
  cuda::stream_ref stream() const noexcept { return stream_; }

  bool operator==(const ThrustAllocator&) const = default;

 private:
  MemoryResource resource_;
  cuda::stream_ref stream_;
};

}  // namespace caulk
