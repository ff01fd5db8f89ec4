// The last layer, sharing between processes, and the functions that caulk.install() calls.
#include <c10/core/StorageImpl.h>
#include <pthread.h>

#include <string>

#include "allocator/torch/adapter/pool_adapter.hpp"

namespace caulk::torch {
namespace {

constexpr const char* kHowToShare =
    "Allocate it under caulk.registered_memory(), or use the option backing=segments.";

class Adapter final : public PoolAdapter {
 public:
  void* getBaseAllocation(void* pointer, size_t* size) override {
    const Region region = region_of(pointer);
    if (size != nullptr) *size = region.extent.size();
    return pointer_to(region.extent.begin);
  }

  // A bare CUDA handle, which the receiver understands under any allocator.
  native::ShareableHandle shareIpcHandle(void* pointer) override {
    const Region region = region_of(pointer);
    TORCH_CHECK(!region.is_pages, "CUDA cannot share this memory with another process. ",
                kHowToShare);
    cudaIpcMemHandle_t handle{};
    C10_CUDA_CHECK(cudaIpcGetMemHandle(&handle, pointer_to(region.extent.begin)));
    return {static_cast<ptrdiff_t>(address_of(pointer) - region.extent.begin),
            {handle.reserved, sizeof handle.reserved}};
  }

  // Opening a handle involves no cache, so PyTorch's allocator can do it, for every kind of handle.
  std::shared_ptr<void> getIpcDevPtr(std::string handle) override {
    std::call_once(has_started_replaced_, [&] { replaced_->init(c10::cuda::device_count()); });
    return replaced_->getIpcDevPtr(std::move(handle));
  }

  // Moves a storage out of pages, as share_memory_() moves a CPU storage. False if it need not
  // move.
  bool make_shareable(c10::StorageImpl& storage) {
    const c10::DataPtr& data = storage.data_ptr();
    if (storage.nbytes() == 0 || data.get_deleter() != &delete_block ||
        !region_of(data.get()).is_pages)
      return false;
    const c10::DeviceIndex device = data.device().index();
    TORCH_CHECK(
        !gpu(device).has_captured,
        "To be shared, this tensor would have to move, but a CUDA graph may hold its address. ",
        kHowToShare);

    const c10::cuda::CUDAGuard guard(device);
    ++registered_depth();
    const auto leave = c10::make_scope_exit([] { --registered_depth(); });
    c10::DataPtr moved = allocate(storage.nbytes());
    // Any stream may be writing the old block now, or reading the new one next.
    c10::cuda::device_synchronize();
    copy_data(moved.get(), data.get(), storage.nbytes());
    c10::cuda::device_synchronize();
    storage.set_data_ptr_noswap(std::move(moved));
    return true;
  }

 private:
  Region region_of(const void* pointer) {
    std::optional<Region> region;
    any_gpu([&](Gpu& each) { return (region = each.allocator.region_of(pointer)).has_value(); });
    TORCH_CHECK(region, "invalid device pointer: ", pointer);
    return *region;
  }

  native::CUDAAllocator* const replaced_ = native::get();
  std::once_flag has_started_replaced_;
};

// Never destroyed: tensors are freed during exit.
Adapter* the_adapter = nullptr;

// Gives the error's text, or null.
template <typename Body>
const char* error_of(Body body) noexcept {
  thread_local std::string text;
  try {
    body();
    return nullptr;
  } catch (const c10::Error& error) {
    text = error.what_without_backtrace();
  } catch (const std::exception& error) {
    text = error.what();
  }
  return text.c_str();
}

}  // namespace

void delete_block(void* pointer) { the_adapter->raw_delete(pointer); }

extern "C" {

CAULK_API const char* caulk_adapter_install() {
  return error_of([] {
    const std::shared_ptr<Adapter> adapter(new Adapter, [](Adapter*) {});
    ::torch::cuda::CUDAPluggableAllocator::changeCurrentAllocator(adapter);
    the_adapter = adapter.get();
    // torch.accelerator finds the allocator here.
    c10::SetAllocator(c10::kCUDA, the_adapter);
    pthread_atfork(nullptr, nullptr, [] {
      if (the_adapter->initialized()) the_adapter->abandon_after_fork();
    });
  });
}

CAULK_API void caulk_adapter_change_registered_depth(int change) {
  Adapter::registered_depth() += change;
}

CAULK_API const char* caulk_adapter_make_shareable(c10::StorageImpl* storage, bool* has_moved) {
  return error_of([&] { *has_moved = the_adapter->make_shareable(*storage); });
}

}  // extern "C"

}  // namespace caulk::torch
