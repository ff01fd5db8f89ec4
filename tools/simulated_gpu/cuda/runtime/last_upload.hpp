// The one exception to "device memory reads as zeros". DDP copies the layout of its buckets to the
// GPU, broadcasts it and reads it back, all in C++, and it would crash on zeros. So a thread's last
// small upload can be read back after a broadcast, if the thread has launched nothing else since.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "tools/simulated_gpu/cuda/runtime/polling.hpp"

namespace caulk::simulated_gpu {

class LastUpload {
 public:
  static LastUpload& of_this_thread() {
    thread_local LastUpload upload;
    return upload;
  }

  // Call it just after the launch of a copy to the device.
  void note_upload(const void* to, const void* from, std::size_t size) {
    const auto* const start = static_cast<const char*>(from);
    bytes_.assign(start, start + (size <= kLargest ? size : 0));
    address_ = to;
    launch_ = Polling::of_this_thread().launches();
    was_broadcast_ = false;
  }

  // Call it just after the launch of a broadcast.
  void note_broadcast(const void* buffer) {
    was_broadcast_ = buffer == address_ && launches_since() == 1;
  }

  // Call it just after the launch of a copy to the host.
  void restore(void* to, const void* from, std::size_t size) const {
    if (was_broadcast_ && launches_since() == 2 && from == address_ && size == bytes_.size())
      std::ranges::copy(bytes_, static_cast<char*>(to));
  }

 private:
  // DDP sends four bytes for each parameter, and no model has this many.
  static constexpr std::size_t kLargest = 1 << 20;

  std::uint64_t launches_since() const { return Polling::of_this_thread().launches() - launch_; }

  std::vector<char> bytes_;
  const void* address_ = nullptr;
  std::uint64_t launch_ = 0;
  bool was_broadcast_ = false;
};

}  // namespace caulk::simulated_gpu
