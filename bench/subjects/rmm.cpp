// librmm.so holds a static CUDA runtime, which cannot start on the simulated GPU. The pool's work
// on streams is in its headers, and so calls the simulated GPU; this file supplies the two things
// that are not.
#include <rmm/cuda_device.hpp>
#include <rmm/error.hpp>
#include <rmm/mr/pool_memory_resource.hpp>

#include "bench/subjects/subject.hpp"

rmm::cuda_device_id rmm::get_current_cuda_device() { return cuda_device_id(0); }

namespace caulk::bench {
namespace {

struct CudaMalloc {
  static void* allocate_sync(std::size_t size, std::size_t /*alignment*/) {
    void* segment = nullptr;
    if (cudaMalloc(&segment, size) != cudaSuccess) throw rmm::out_of_memory("the card is full");
    return segment;
  }
  static void deallocate_sync(void* segment, std::size_t /*size*/,
                              std::size_t /*alignment*/) noexcept {
    cudaFree(segment);
  }
  static void* allocate(cuda::stream_ref /*stream*/, std::size_t size, std::size_t alignment) {
    return allocate_sync(size, alignment);
  }
  static void deallocate(cuda::stream_ref /*stream*/, void* segment, std::size_t size,
                         std::size_t alignment) noexcept {
    deallocate_sync(segment, size, alignment);
  }

  bool operator==(const CudaMalloc&) const = default;
  [[maybe_unused]] friend constexpr void get_property(
      const CudaMalloc& /*resource*/, cuda::mr::device_accessible /*property*/) noexcept {}
};

class RmmPool final : public Subject {
 public:
  RmmPool(std::size_t initial, std::optional<std::size_t> maximum)
      : pool_(CudaMalloc(), initial, maximum) {}

  void* allocate(std::size_t size, CUstream_st* stream) override try {
    return pool_.allocate(stream, size, rmm::CUDA_ALLOCATION_ALIGNMENT);
  } catch (const rmm::out_of_memory&) {
    return nullptr;
  }

  void free(void* block, std::size_t size, CUstream_st* stream) override {
    pool_.deallocate(stream, block, size, rmm::CUDA_ALLOCATION_ALIGNMENT);
  }

 private:
  rmm::mr::pool_memory_resource pool_;
};

}  // namespace

std::unique_ptr<Subject> real_rmm_pool(std::size_t initial, std::optional<std::size_t> maximum) {
  return std::make_unique<RmmPool>(initial, maximum);
}

}  // namespace caulk::bench
