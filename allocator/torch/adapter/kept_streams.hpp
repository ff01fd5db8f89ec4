// Tells the allocator which streams are PyTorch's own. Those last as long as the process, while one
// that another library made can be destroyed at any time.
#pragma once

#include <array>
#include <atomic>
#include <cstddef>

#include "allocator/torch/adapter/pytorch.hpp"
#include "caulk/allocator.hpp"

namespace caulk::torch {

class KeptStreams {
 public:
  explicit KeptStreams(Allocator& allocator) : allocator_(allocator) {}

  // PyTorch's own have small odd ids. The default stream's is 0, and a foreign one's its handle.
  static bool is_pytorchs(c10::cuda::CUDAStream stream) {
    const auto id = static_cast<std::size_t>(stream.id());
    return id % 2 == 1 && id < kIds;
  }

  // `stream` is on the allocator's GPU.
  void note(c10::cuda::CUDAStream stream) {
    const auto id = static_cast<std::size_t>(stream.id());
    if (is_pytorchs(stream) && !is_kept_[id].load(std::memory_order_relaxed)) keep(stream, id);
  }

 private:
  // Five bits for the place in its pool of streams, four for the priority, and the odd one.
  static constexpr std::size_t kIds = 1024;

  [[gnu::cold, gnu::noinline]] void keep(c10::cuda::CUDAStream stream, std::size_t id) {
    allocator_.keep_stream(stream.stream());
    is_kept_[id] = true;
  }

  Allocator& allocator_;
  std::array<std::atomic<bool>, kIds> is_kept_{};
};

}  // namespace caulk::torch
