#include <c10/cuda/CUDAAllocatorConfig.h>
#include <c10/cuda/CUDACachingAllocator.h>
#include <c10/cuda/PeerToPeerAccess.h>

#include <cstdlib>

#include "bench/subjects/subject.hpp"

// PyTorch exports it, and declares it in no header.
// NOLINTBEGIN(bugprone-reserved-identifier, readability-identifier-naming)
namespace c10::cuda::_internal {
void setHasPrimaryContext(bool (*test)(DeviceIndex));
}  // namespace c10::cuda::_internal
// NOLINTEND(bugprone-reserved-identifier, readability-identifier-naming)

namespace caulk::bench {
namespace {

namespace native = c10::cuda::CUDACachingAllocator;

// Through its cheapest way in: no DataPtr, and no lookup of the current stream.
class Pytorch final : public Subject {
 public:
  explicit Pytorch(bool is_expandable) {
    // Handles that can be shared need NVML, which the test double lacks.
    setenv("TORCH_CUDA_EXPANDABLE_SEGMENTS_IPC", "0", 1);
    // libtorch_cuda, which is not linked, would do these two.
    c10::cuda::_internal::setHasPrimaryContext([](c10::DeviceIndex) { return true; });
    c10::cuda::detail::init_p2p_access_cache(1);
    native::init(1);
    native::setAllocatorSettings(is_expandable ? "expandable_segments:True"
                                               : "expandable_segments:False");
  }
  ~Pytorch() override { native::emptyCache(); }

  void* allocate(std::size_t size, CUstream_st* stream) override try {
    return native::raw_alloc_with_stream(size, stream);
  } catch (const c10::OutOfMemoryError&) {
    return nullptr;
  }

  void free(void* block, std::size_t /*size*/, CUstream_st* /*stream*/) override {
    native::raw_delete(block);
  }

  bool record_stream(void* block, CUstream_st* stream) override {
    c10::DataPtr owner(block, block, native::get()->raw_deleter(), {c10::kCUDA, 0});
    native::recordStream(owner, c10::cuda::getStreamFromExternal(stream, 0));
    owner.release_context();
    return true;
  }
};

}  // namespace

std::unique_ptr<Subject> real_pytorch(bool is_expandable) {
  return std::make_unique<Pytorch>(is_expandable);
}

}  // namespace caulk::bench
