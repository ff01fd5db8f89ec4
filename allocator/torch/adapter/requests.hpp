// The path of every allocation and free, and those who are told of them: the history and the
// profiler. While neither listens, each costs one comparison.
#pragma once

#include <memory>
#include <optional>
#include <string>

#include "allocator/torch/adapter/gpus.hpp"
#include "allocator/torch/adapter/refusals.hpp"
#include "allocator/torch/default_streams.hpp"
#include "caulk/sizes.hpp"

namespace caulk::torch {

// The deleter of every tensor's memory.
void delete_block(void* pointer);

inline c10::DataPtr own(void* pointer, c10::DeviceIndex device) {
  return {pointer, pointer, &delete_block, c10::Device(c10::kCUDA, device)};
}

class Requests {
 public:
  Requests(Gpus& gpus, const History& history, Refusals& refusals)
      : gpus_(gpus), history_(history), refusals_(refusals) {}

  // `size` must not be 0.
  [[gnu::always_inline]] void* allocate(std::size_t size, c10::cuda::CUDAStream stream) {
    Gpu& gpu = gpus_[stream.device_index()];
    return allocate(size, gpu, gpu.kept_streams.note(stream));
  }

  // For a bare handle of a stream. `size` must not be 0.
  [[gnu::always_inline]] void* allocate(std::size_t size, Gpu& gpu, cudaStream_t stream) {
    if (size > kMaxRequest) refuse_oversized(size);
    if (has_listeners(RecordContext::STATE)) [[unlikely]] {
      return allocate_and_tell(gpu, size, stream);
    }
    return take(gpu, size, stream);
  }

  void allocate_at(Gpu& gpu, void* pointer, std::size_t size) const {
    const History::Call call(history_, RecordContext::STATE);
    gpu.allocator.allocate_at(pointer, size);
    if (c10::memoryProfilingEnabled()) tell_profiler(gpu, pointer, 1);
  }

  void free(void* pointer) {
    if (pointer == nullptr || gpus_.is_forked()) [[unlikely]] {
      return;
    }
    const bool is_freed = has_listeners(RecordContext::ALL)
                              ? free_and_tell(pointer)
                              : gpus_.any_owner(pointer, [=](Gpu& gpu) {
                                  return gpu.allocator.try_deallocate(pointer);
                                });
    if (!is_freed) refuse_free(pointer);
  }

  void record_stream(const c10::DataPtr& data, c10::cuda::CUDAStream stream) {
    // Memory from another process or library is not ours to hold back.
    if (data.get() == nullptr || data.get_deleter() != &delete_block) return;
    const c10::DeviceIndex device = data.device().index();
    cudaStream_t handle = stream.stream();
    if (stream.device_index() == device) {
      gpus_[device].kept_streams.note(stream);
    } else if (Stream(handle).is_legacy() || KeptStreams::is_pytorchs(stream)) {
      if (Stream(handle).is_legacy()) handle = default_stream_proxy(stream.device_index());
      gpus_[device].allocator.keep_stream(handle);
    }
    gpus_[device].allocator.record_stream(data.get(), handle);
  }

  // Only a live block's start is known to PyTorch's own allocator, which refuses any other.
  void annotate(const void* pointer, const std::string& text, History& history) {
    const History::Call call(history, RecordContext::ALLOC);
    const bool is_found = gpus_.any_owner(pointer, [&](Gpu& each) {
      const std::optional<Region> region = each.allocator.region_of(pointer);
      const std::optional<BlockView> block = each.allocator.block_of(pointer);
      if (!region || !block || block->use != Use::kLive ||
          block->extent.begin != address_of(pointer))
        return false;
      history.add({.action = kAnnotate,
                   .device = each.index,
                   .address = raw(block->extent.begin),
                   .size = block->requested,
                   .stream = region->stream.native(),
                   .pool = each.pools.name_of(region->pool),
                   .caption = Labels::current_with(text)});
      return true;
    });
    TORCH_CHECK(is_found, "cannot annotate ", pointer, ": no live allocation starts there");
  }

 private:
  bool has_listeners(RecordContext needed) const {
    return C10_UNLIKELY(history_.wants_stack(needed)) || c10::memoryProfilingEnabled();
  }

  [[gnu::always_inline]] void* take(Gpu& gpu, std::size_t size, cudaStream_t stream) {
    std::unique_ptr<Shortage> refusal;
    void* const pointer = gpu.try_allocate(size, stream, refusal);
    return refusal == nullptr ? pointer : refusals_.rescue_or_fail(gpu, stream, *refusal);
  }

  [[gnu::noinline]] void* allocate_and_tell(Gpu& gpu, std::size_t size, cudaStream_t stream) {
    const History::Call call(history_, RecordContext::STATE);
    void* const pointer = take(gpu, size, stream);
    if (c10::memoryProfilingEnabled()) tell_profiler(gpu, pointer, 1);
    return pointer;
  }

  [[gnu::noinline]] bool free_and_tell(void* pointer) {
    const History::Call call(history_, RecordContext::ALL);
    return gpus_.any_owner(pointer, [&](Gpu& each) {
      // First, since another thread could take the address and report that before this free.
      if (c10::memoryProfilingEnabled()) tell_profiler(each, pointer, -1);
      return each.allocator.try_deallocate(pointer);
    });
  }

  // `sign` is 1 for a block that has just been made, and -1 for one that is about to be freed. It
  // says nothing of a block that is not this GPU's.
  static void tell_profiler(const Gpu& gpu, void* pointer, std::int64_t sign) try {
    const std::optional<BlockView> block = gpu.allocator.block_of(pointer);
    if (!block || block->use != Use::kLive) return;
    const std::size_t size = block->extent.size();
    const Stats stats = gpu.allocator.stats();
    c10::reportMemoryUsageToProfiler(pointer, sign * static_cast<std::int64_t>(size),
                                     stats.allocated.current - (sign < 0 ? size : 0),
                                     stats.reserved.current, {c10::kCUDA, gpu.index});
  } catch (const Error&) {
    // The allocator is damaged, and a free must not throw.
    return;
  }

  [[noreturn, gnu::cold, gnu::noinline]] static void refuse_oversized(std::size_t size) {
    C10_THROW_ERROR(OutOfMemoryError,
                    "CUDA out of memory. Tried to allocate " + format_size(size) +
                        ".\nVerdict: oversized_request. No card is this large, so the size is "
                        "probably a mistake.");
  }

  [[gnu::cold, gnu::noinline]] void refuse_free(void* pointer) {
    // A damaged allocator ignores frees, and this block may be one of its own.
    if (gpus_.any_owner(pointer, [](Gpu& each) { return !each.allocator.is_usable(); })) return;
    C10_THROW_ERROR(Error,
                    c10::str("cannot free ", pointer, ": it is not a live block of Caulk's"));
  }

  Gpus& gpus_;
  const History& history_;
  Refusals& refusals_;
};

}  // namespace caulk::torch
