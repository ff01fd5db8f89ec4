#include <cub/util_allocator.cuh>

#include "bench/subjects/subject.hpp"

namespace caulk::bench {
namespace {

class Cub final : public Subject {
 public:
  Cub() = default;
  explicit Cub(const CubBins& bins)
      : allocator_(bins.growth, bins.min_bin, bins.max_bin, bins.max_cached) {}

  void* allocate(std::size_t size, CUstream_st* stream) override {
    void* block = nullptr;
    return allocator_.DeviceAllocate(&block, size, stream) == cudaSuccess ? block : nullptr;
  }

  void free(void* block, std::size_t /*size*/, CUstream_st* /*stream*/) override {
    allocator_.DeviceFree(block);
  }

 private:
  cub::CachingDeviceAllocator allocator_;
};

}  // namespace

std::unique_ptr<Subject> real_cub(std::optional<CubBins> bins) {
  return bins ? std::make_unique<Cub>(*bins) : std::make_unique<Cub>();
}

}  // namespace caulk::bench
