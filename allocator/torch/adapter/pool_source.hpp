// Lets a MemPool take its segments from the allocator that it was given, such as NCCL's.
#pragma once

#include <dlfcn.h>

#include <memory>
#include <utility>

#include "allocator/torch/adapter/pytorch.hpp"
#include "caulk/allocator.hpp"
#include "caulk/caulk.h"

namespace caulk::torch {

class PoolSource final : public SegmentSource {
 public:
  // Null if there is no allocator, or it is Caulk's own: the pool is then an ordinary one.
  static std::shared_ptr<SegmentSource> from(std::shared_ptr<native::CUDAAllocator> allocator,
                                             c10::DeviceIndex device) {
    if (allocator == nullptr || is_caulk(*allocator)) return nullptr;
    return std::make_shared<PoolSource>(std::move(allocator), device);
  }

  // PyTorch before 2.11 lends the allocator, which may be gone before the pool's last tensor is.
  static std::shared_ptr<SegmentSource> from(native::CUDAAllocator* allocator,
                                             c10::DeviceIndex device) {
    auto* const pluggable = dynamic_cast<PluggableAllocator*>(allocator);
    const bool is_plain = pluggable != nullptr && typeid(*pluggable) == typeid(PluggableAllocator);
    if (is_plain) return from(std::make_shared<PluggableAllocator>(*pluggable), device);
    return from(std::shared_ptr<native::CUDAAllocator>(allocator, [](auto*) {}), device);
  }

  PoolSource(std::shared_ptr<native::CUDAAllocator> allocator, c10::DeviceIndex device)
      : allocator_(std::move(allocator)), device_(device) {}

  void* allocate(std::size_t size, Stream stream) override {
    const c10::cuda::CUDAGuard guard(device_);
    const c10::cuda::CUDAStreamCaptureModeGuard relaxed(cudaStreamCaptureModeRelaxed);
    return allocator_->raw_alloc_with_stream(size, stream.native());
  }

  void free(void* pointer, std::size_t /*size*/, Stream /*stream*/) override {
    const c10::cuda::CUDAGuard guard(device_);
    allocator_->raw_delete(pointer);
  }

 private:
  struct Insides : PluggableAllocator {
    static constexpr auto kAllocate = &Insides::alloc_fn_;
  };

  static bool is_caulk(native::CUDAAllocator& allocator) {
    const auto* const pluggable = dynamic_cast<PluggableAllocator*>(&allocator);
    if (pluggable == nullptr) return false;
    const auto* const function = (pluggable->*Insides::kAllocate).target<decltype(&caulk_malloc)>();
    Dl_info theirs{};
    Dl_info ours{};
    return function != nullptr && dladdr(reinterpret_cast<void*>(*function), &theirs) != 0 &&
           dladdr(reinterpret_cast<void*>(&caulk_malloc), &ours) != 0 &&
           theirs.dli_fbase == ours.dli_fbase;
  }

  const std::shared_ptr<native::CUDAAllocator> allocator_;
  const c10::DeviceIndex device_;
};

}  // namespace caulk::torch
