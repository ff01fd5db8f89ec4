// Sharing tensors between processes. CUDA's IPC can share segments, but not pages.
#pragma once

#include <c10/core/StorageImpl.h>

#include <mutex>
#include <optional>
#include <string>

#include "allocator/torch/adapter/requests.hpp"

namespace caulk::torch {

class Sharing {
 public:
  // Make it while PyTorch's own allocator is still the current one.
  explicit Sharing(Gpus& gpus) : gpus_(gpus) {}

  void* base_of(const void* pointer, std::size_t* size) {
    const Region region = region_of(pointer);
    if (size != nullptr) *size = region.extent.size();
    return pointer_to(region.extent.begin);
  }

  // A bare CUDA handle, which the receiver understands under any allocator.
  native::ShareableHandle share(const void* pointer) {
    const Region region = region_of(pointer);
    TORCH_CHECK(!region.is_pages, "CUDA cannot share this memory with another process. ",
                kHowToShare);
    cudaIpcMemHandle_t handle{};
    C10_CUDA_CHECK(cudaIpcGetMemHandle(&handle, pointer_to(region.extent.begin)));
    return {static_cast<ptrdiff_t>(address_of(pointer) - region.extent.begin),
            {handle.reserved, sizeof handle.reserved}};
  }

  // Opening a handle involves no cache, so PyTorch's allocator can do it, for every kind of handle.
  std::shared_ptr<void> open(std::string handle) {
    std::call_once(has_started_replaced_, [&] { replaced_->init(c10::cuda::device_count()); });
    return replaced_->getIpcDevPtr(std::move(handle));
  }

  // Moves a storage out of pages, as share_memory_() moves a CPU storage. False if it need not
  // move. `allocator` is the adapter.
  bool make_shareable(c10::StorageImpl& storage, c10::Allocator& allocator) {
    const c10::DataPtr& data = storage.data_ptr();
    if (storage.nbytes() == 0 || data.get_deleter() != &delete_block ||
        !region_of(data.get()).is_pages)
      return false;
    const c10::DeviceIndex device = data.device().index();
    TORCH_CHECK(
        gpus_[device].allocator.detailed_stats().captures == 0,
        "To be shared, this tensor would have to move, but a CUDA graph may hold its address. ",
        kHowToShare);

    const c10::cuda::CUDAGuard guard(device);
    RegisteredMemory::change_depth(1);
    const auto leave = c10::make_scope_exit([] { RegisteredMemory::change_depth(-1); });
    c10::DataPtr moved = allocator.allocate(storage.nbytes());
    // Any stream may be writing the old block now, or reading the new one next.
    c10::cuda::device_synchronize();
    allocator.copy_data(moved.get(), data.get(), storage.nbytes());
    c10::cuda::device_synchronize();
    storage.set_data_ptr_noswap(std::move(moved));
    return true;
  }

 private:
  static constexpr const char* kHowToShare =
      "Allocate it under caulk.registered_memory(), or use the option backing=segments.";

  Region region_of(const void* pointer) {
    std::optional<Region> region;
    gpus_.any_owner(pointer, [&](Gpu& each) {
      return (region = each.allocator.region_of(pointer)).has_value();
    });
    TORCH_CHECK(region, "invalid device pointer: ", pointer);
    return *region;
  }

  Gpus& gpus_;
  native::CUDAAllocator* const replaced_ = native::get();
  std::once_flag has_started_replaced_;
};

}  // namespace caulk::torch
