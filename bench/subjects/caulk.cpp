#include "bench/subjects/subject.hpp"
#include "caulk/allocator.hpp"

namespace caulk::bench {
namespace {

class Caulk final : public Subject {
 public:
  explicit Caulk(const Options& options) : allocator_(open_cuda_device(0), options) {}

  void* allocate(std::size_t size, CUstream_st* stream) override try {
    return allocator_.allocate(size, stream);
  } catch (const OutOfMemory&) {
    return nullptr;
  }

  void free(void* block, std::size_t /*size*/, CUstream_st* /*stream*/) override {
    allocator_.deallocate(block);
  }

  bool record_stream(void* block, CUstream_st* stream) override {
    allocator_.record_stream(block, stream);
    return true;
  }

 private:
  Allocator allocator_;
};

}  // namespace

std::unique_ptr<Subject> real_caulk(std::string_view options) {
  return std::make_unique<Caulk>(Options::parse(options));
}

}  // namespace caulk::bench
