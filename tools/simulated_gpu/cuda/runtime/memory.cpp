// The runtime API: memory and copies.
#include <algorithm>
#include <array>
#include <cstdlib>
#include <cstring>
#include <map>
#include <mutex>

#include "tools/simulated_gpu/cuda/high_water.hpp"
#include "tools/simulated_gpu/cuda/hooks.hpp"
#include "tools/simulated_gpu/cuda/managed_memory.hpp"
#include "tools/simulated_gpu/cuda/runtime/calls.hpp"
#include "tools/simulated_gpu/cuda/runtime/last_upload.hpp"

// NOLINTBEGIN(readability-*): the parameters are not named as in CUDA's headers.
namespace caulk::simulated_gpu {
namespace {

class PinnedRanges {
 public:
  static PinnedRanges& get() {
    static auto* const ranges = new PinnedRanges;
    return *ranges;
  }

  void add(const void* start, std::size_t size) {
    const std::lock_guard lock(mutex_);
    sizes_[address_of(start)] = size;
  }

  void remove(const void* start) {
    const std::lock_guard lock(mutex_);
    sizes_.erase(address_of(start));
  }

  bool contains(Address address) {
    const std::lock_guard lock(mutex_);
    auto range = sizes_.upper_bound(address);
    return range != sizes_.begin() && (--range, address < range->first + range->second);
  }

 private:
  std::mutex mutex_;
  std::map<Address, std::size_t> sizes_;
};

// Simulated addresses lie above anything that the host can map.
bool is_on_card(const void* pointer) { return raw(address_of(pointer)) >> 55 != 0; }

// Managed memory counts, or a copy into it would cost the host its whole size.
bool is_on_device(const void* pointer) {
  return is_on_card(pointer) || ManagedMemory::get().range_at(address_of(pointer));
}

void require_mapped(const void* pointer, std::size_t size) {
  if (!is_on_card(pointer)) return;
  const std::optional<int> owner = Machine::get().owner_of(address_of(pointer));
  if (!owner || !gpu(*owner).can_access(address_of(pointer), size, *owner))
    refuse(cudaErrorIllegalAddress);
}

// A page that is only read costs the host nothing, so neither does a model that is moved there.
void clear(void* start, std::size_t size) {
  static constexpr std::array<char, 4096> kZeros{};
  for (std::size_t offset = 0; offset < size; offset += kZeros.size()) {
    char* const block = static_cast<char*>(start) + offset;
    const std::size_t length = std::min(kZeros.size(), size - offset);
    if (std::memcmp(block, kZeros.data(), length) != 0) std::memset(block, 0, length);
  }
}

// Device memory holds no values, so it reads as zeros.
void copy(void* to, const void* from, std::size_t size, Stream stream) {
  if (size == 0) return;
  require_mapped(to, size);
  require_mapped(from, size);
  launch_on(stream);
  if (is_on_device(to)) {
    if (!is_on_device(from)) LastUpload::of_this_thread().note_upload(to, from, size);
  } else if (is_on_device(from)) {
    clear(to, size);
    LastUpload::of_this_thread().restore(to, from, size);
  } else {
    std::memmove(to, from, size);
  }
}

// A plain copy between GPUs needs one of them to reach both ends.
void require_reachable(const void* to, const void* from, std::size_t size) {
  const std::optional<int> target = Machine::get().owner_of(address_of(to));
  const std::optional<int> source = Machine::get().owner_of(address_of(from));
  if (target && source && !gpu(*target).can_access(address_of(to), size, *source) &&
      !gpu(*source).can_access(address_of(from), size, *target)) {
    refuse(kInvalidValue);
  }
}

HighWater largest_segment;

}  // namespace

CAULK_CUDA_API std::uint64_t caulk_simulated_gpu_largest_segment() {
  return largest_segment.mark();
}

CAULK_CUDA_API cudaError_t cudaMalloc(void** pointer, size_t size) {
  return runtime_call([&] {
    *pointer = nullptr;
    if (size == 0) return;
    in_context(current_device(), [&](Device& each) {
      *pointer = pointer_to(or_out_of_memory(each.allocate_segment(size)));
    });
    largest_segment.reach(size);
  });
}

CAULK_CUDA_API cudaError_t cudaFree(void* pointer) {
  return runtime_call([&] {
    if (pointer == nullptr || ManagedMemory::get().free(address_of(pointer))) return;
    in_context(Machine::get().owner_of(address_of(pointer)).value_or(current_device()),
               [&](Device& each) {
                 each.synchronize();
                 each.free_segment(address_of(pointer));
               });
  });
}

CAULK_CUDA_API cudaError_t cudaMemGetInfo(size_t* free, size_t* total) {
  return runtime_call([&] {
    const MemoryInfo info =
        in_context(current_device(), [](Device& each) { return Machine::get().memory_of(each); });
    *free = info.free;
    *total = info.total;
  });
}

// Only whole segments can be shared. A handle holds the size, and opens as a segment of that size.
CAULK_CUDA_API cudaError_t cudaIpcGetMemHandle(cudaIpcMemHandle_t* handle, void* pointer) {
  return runtime_call([&] {
    const SimulatedDevice& owner = gpu(Machine::get().owner_of(address_of(pointer)).value_or(-1));
    const Extent segment = owner.mapping_at(address_of(pointer));
    // Only a segment is open to a device that was never named.
    if (!owner.can_access(segment.begin, 1, -1) || segment.begin != address_of(pointer))
      refuse(kInvalidValue);
    *handle = {};
    std::memcpy(handle->reserved, &segment, sizeof segment);
  });
}

CAULK_CUDA_API cudaError_t cudaIpcOpenMemHandle(void** pointer, cudaIpcMemHandle_t handle,
                                                unsigned) {
  Extent segment;
  std::memcpy(static_cast<void*>(&segment), handle.reserved, sizeof segment);
  return cudaMalloc(pointer, segment.size());
}

CAULK_CUDA_API cudaError_t cudaIpcCloseMemHandle(void* pointer) { return cudaFree(pointer); }

CAULK_CUDA_API cudaError_t cudaIpcOpenEventHandle(cudaEvent_t* event, cudaIpcEventHandle_t) {
  return cudaEventCreate(event);
}

CAULK_CUDA_API cudaError_t cudaHostAlloc(void** pointer, size_t size, unsigned) {
  *pointer = std::aligned_alloc(4096, round_up(size + 1, 4096));
  return cudaHostRegister(*pointer, size, 0);
}

CAULK_CUDA_API cudaError_t cudaMallocHost(void** pointer, size_t size) {
  return cudaHostAlloc(pointer, size, 0);
}

CAULK_CUDA_API cudaError_t cudaFreeHost(void* pointer) {
  PinnedRanges::get().remove(pointer);
  std::free(pointer);
  return cudaSuccess;
}

CAULK_CUDA_API cudaError_t cudaHostRegister(void* pointer, size_t size, unsigned) {
  PinnedRanges::get().add(pointer, size);
  return cudaSuccess;
}

CAULK_CUDA_API cudaError_t cudaHostUnregister(void* pointer) {
  PinnedRanges::get().remove(pointer);
  return cudaSuccess;
}

CAULK_CUDA_API cudaError_t cudaPointerGetAttributes(cudaPointerAttributes* attributes,
                                                    const void* pointer) {
  const std::optional<int> owner = Machine::get().owner_of(address_of(pointer));
  const bool is_pinned = PinnedRanges::get().contains(address_of(pointer));
  attributes->type =
      owner ? cudaMemoryTypeDevice : (is_pinned ? cudaMemoryTypeHost : cudaMemoryTypeUnregistered);
  attributes->device = owner.value_or(0);
  if (const auto managed = ManagedMemory::get().range_at(address_of(pointer))) {
    attributes->type = cudaMemoryTypeManaged;
    attributes->device = managed->gpu;
  }
  attributes->devicePointer = attributes->hostPointer = const_cast<void*>(pointer);
  return cudaSuccess;
}

CAULK_CUDA_API cudaError_t cudaMemcpyAsync(void* to, const void* from, size_t size, cudaMemcpyKind,
                                           cudaStream_t stream) {
  return runtime_call([&] {
    require_reachable(to, from, size);
    copy(to, from, size, stream);
  });
}

CAULK_CUDA_API cudaError_t cudaMemcpy(void* to, const void* from, size_t size,
                                      cudaMemcpyKind kind) {
  const cudaError_t error = cudaMemcpyAsync(to, from, size, kind, nullptr);
  return error != cudaSuccess ? error : cudaStreamSynchronize(nullptr);
}

CAULK_CUDA_API cudaError_t cudaMemcpyPeerAsync(void* to, int, const void* from, int, size_t size,
                                               cudaStream_t stream) {
  return runtime_call([&] { copy(to, from, size, stream); });
}

CAULK_CUDA_API cudaError_t cudaMemsetAsync(void* to, int, size_t size, cudaStream_t stream) {
  return runtime_call([&] { copy(to, to, size, stream); });
}

CAULK_CUDA_API cudaError_t cudaMemset(void* to, int value, size_t size) {
  return cudaMemsetAsync(to, value, size, nullptr);
}

}  // namespace caulk::simulated_gpu
// NOLINTEND(readability-*)
