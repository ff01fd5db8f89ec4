#include <c10/cuda/CUDAAllocatorConfig.h>
#include <c10/cuda/CUDACachingAllocator.h>
#include <dlfcn.h>

#if __has_include(<c10/cuda/PeerToPeerAccess.h>)
#include <c10/cuda/PeerToPeerAccess.h>
#endif

#include <cstdlib>
#include <stdexcept>

#include "bench/subjects/subject.hpp"

namespace caulk::bench {
namespace {

namespace native = c10::cuda::CUDACachingAllocator;

// Through the interface's cheapest way in: no DataPtr, and no lookup of the current stream.
class InPytorch final : public Subject {
 public:
  explicit InPytorch(native::CUDAAllocator& allocator) : allocator_(allocator) {
#if __has_include(<c10/cuda/PeerToPeerAccess.h>)
    c10::cuda::detail::init_p2p_access_cache(c10::cuda::device_count());
#endif
    native::allocator = &allocator;
    allocator.init(c10::cuda::device_count());
  }
  ~InPytorch() override { allocator_.emptyCache(); }

  void* allocate(std::size_t size, CUstream_st* stream) override try {
    return allocator_.raw_alloc_with_stream(size, stream);
  } catch (const c10::OutOfMemoryError&) {
    return nullptr;
  }

  void free(void* block, std::size_t /*size*/, CUstream_st* /*stream*/) override {
    allocator_.raw_delete(block);
  }

  bool record_stream(void* block, CUstream_st* stream) override {
    c10::DataPtr owner(block, block, allocator_.raw_deleter(), {c10::kCUDA, 0});
    allocator_.recordStream(owner, c10::cuda::getStreamFromExternal(stream, 0));
    owner.release_context();
    return true;
  }

 private:
  native::CUDAAllocator& allocator_;
};

struct Allocators {
  native::CUDAAllocator* own = native::get();
  native::CUDAAllocator* adapter = nullptr;

  // The adapter can be installed only before PyTorch's own allocator starts.
  Allocators() {
    // Handles that can be shared need NVML, which the simulated GPU lacks.
    setenv("TORCH_CUDA_EXPANDABLE_SEGMENTS_IPC", "0", 1);
    const char* const path = std::getenv("CAULK_BENCH_ADAPTER");
    void* const library = path != nullptr ? dlopen(path, RTLD_NOW) : nullptr;
    void* const install = library != nullptr ? dlsym(library, "caulk_adapter_install") : nullptr;
    if (install == nullptr || reinterpret_cast<const char* (*)()>(install)() != nullptr) {
      throw std::runtime_error("CAULK_BENCH_ADAPTER must name the adapter; use bench/latency.py");
    }
    adapter = native::get();
  }
};

const Allocators& allocators() {
  static const Allocators both;
  return both;
}

}  // namespace

std::unique_ptr<Subject> real_pytorch(bool is_expandable) {
  native::setAllocatorSettings(is_expandable ? "expandable_segments:True"
                                             : "expandable_segments:False");
  return std::make_unique<InPytorch>(*allocators().own);
}

std::unique_ptr<Subject> real_caulk_in_pytorch() {
  return std::make_unique<InPytorch>(*allocators().adapter);
}

}  // namespace caulk::bench
