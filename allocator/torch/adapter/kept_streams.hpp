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

  // `stream` is on the allocator's GPU. Returns its handle, which is slow to ask PyTorch for.
  cudaStream_t note(c10::cuda::CUDAStream stream) {
    const auto id = static_cast<std::size_t>(stream.id());
    if (id >= kIds) return stream.stream();
    if (!known_[id].is_set.load(std::memory_order_acquire)) learn(stream, known_[id]);
    return known_[id].handle.load(std::memory_order_relaxed);
  }

 private:
  // Five bits for the place in its pool of streams, four for the priority, and the odd one.
  static constexpr std::size_t kIds = 1024;

  struct Known {
    std::atomic<cudaStream_t> handle{nullptr};
    std::atomic<bool> is_set{false};
  };

  [[gnu::cold, gnu::noinline]] void learn(c10::cuda::CUDAStream stream, Known& known) {
    if (is_pytorchs(stream)) allocator_.keep_stream(stream.stream());
    known.handle = stream.stream();
    known.is_set = true;
  }

  Allocator& allocator_;
  std::array<Known, kIds> known_{};
};

}  // namespace caulk::torch
