#include <c10/cuda/CUDAAllocatorConfig.h>
#include <c10/cuda/CUDACachingAllocator.h>

#include "bench/subjects/subject.hpp"

namespace caulk::bench {
namespace {

namespace native = c10::cuda::CUDACachingAllocator;

// Through its cheapest way in: no DataPtr, and no lookup of the current stream.
class Pytorch final : public Subject {
 public:
  explicit Pytorch(bool is_expandable) {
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
