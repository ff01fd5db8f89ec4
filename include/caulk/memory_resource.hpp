// A `cuda::mr` resource, as RMM and libcu++ take one. It needs CUDA's headers and runtime, and
// with CUDA 13.0 the definition of LIBCUDACXX_ENABLE_EXPERIMENTAL_MEMORY_RESOURCE.
#pragma once

#include <cuda_runtime_api.h>

#include <cstddef>
#include <cuda/memory_resource>
#include <cuda/version>
#include <new>
#include <string>

#if CCCL_VERSION >= 3001000
#include <cuda/stream>
#else
#include <cuda/stream_ref>
#endif

#include "caulk/allocator.hpp"

namespace caulk {

/// `OutOfMemory` as a `std::bad_alloc`, which is what users of a resource catch.
class BadAlloc : public std::bad_alloc {
 public:
  // NOLINTNEXTLINE(bugprone-throw-keyword-missing): it is kept, not thrown.
  explicit BadAlloc(const OutOfMemory& cause) : cause_(cause) {}

  const char* what() const noexcept override { return cause_.what(); }
  const Shortage& shortage() const noexcept { return cause_.shortage(); }

 private:
  OutOfMemory cause_;
};

/// A copyable handle on an `Allocator`, which must outlive it and its blocks.
class MemoryResource {
 public:
  /// Every block has this alignment, and none can have more.
  static constexpr std::size_t kAlignment = 512;

  explicit MemoryResource(Allocator& allocator) noexcept : allocator_(&allocator) {}

  [[nodiscard]] void* allocate(cuda::stream_ref stream, std::size_t size,
                               std::size_t alignment = kAlignment) {
    if (alignment == 0 || kAlignment % alignment != 0) {
      throw Error(ErrorCode::kInvalidArgument,
                  "an alignment must divide 512, unlike " + std::to_string(alignment));
    }
    try {
      return allocator_->allocate(size, stream.get());
    } catch (const OutOfMemory& cause) {
      throw BadAlloc(cause);
    }
  }

  /// Ordered on `stream`, which need not be the block's own. A bad pointer ends the program.
  // NOLINTNEXTLINE(bugprone-exception-escape)
  void deallocate(cuda::stream_ref stream, void* pointer, std::size_t /*size*/,
                  std::size_t /*alignment*/ = kAlignment) noexcept {
    allocator_->try_record_stream(pointer, stream.get());
    allocator_->deallocate(pointer);
  }

  /// The block is ready for any stream.
  [[nodiscard]] void* allocate_sync(std::size_t size, std::size_t alignment = kAlignment) {
    void* const pointer = allocate(cudaStreamLegacy, size, alignment);
    try {
      allocator_->synchronize(cudaStreamLegacy);
    } catch (const Error&) {
      allocator_->deallocate(pointer);
      throw;
    }
    return pointer;
  }

  /// Work on other streams than the block's own must have finished with it.
  // NOLINTNEXTLINE(bugprone-exception-escape)
  void deallocate_sync(void* pointer, std::size_t /*size*/,
                       std::size_t /*alignment*/ = kAlignment) noexcept {
    allocator_->deallocate(pointer);
  }

#if CCCL_VERSION < 3001000
  // CUDA 13.0 has other names for the calls that allocate and free.
  void* allocate_async(std::size_t size, std::size_t alignment, cuda::stream_ref stream) {
    return allocate(stream, size, alignment);
  }
  void deallocate_async(void* pointer, std::size_t size, std::size_t /*alignment*/,
                        cuda::stream_ref stream) noexcept {
    deallocate(stream, pointer, size);
  }
  void* allocate(std::size_t size, std::size_t alignment) { return allocate_sync(size, alignment); }
  void deallocate(void* pointer, std::size_t size, std::size_t /*alignment*/) noexcept {
    deallocate_sync(pointer, size);
  }
#endif

  bool operator==(const MemoryResource&) const = default;
  friend constexpr void get_property(const MemoryResource& /*resource*/,
                                     cuda::mr::device_accessible /*property*/) noexcept {}

 private:
  Allocator* allocator_;
};

}  // namespace caulk
