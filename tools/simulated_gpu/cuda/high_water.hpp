#pragma once

#include <atomic>
#include <cstddef>

namespace caulk::simulated_gpu {

// The largest size that any thread has told it of.
class HighWater {
 public:
  void reach(std::size_t size) {
    std::size_t seen = mark_;
    while (seen < size && !mark_.compare_exchange_weak(seen, size)) {
    }
  }

  std::size_t mark() const { return mark_; }

 private:
  std::atomic<std::size_t> mark_{0};
};

}  // namespace caulk::simulated_gpu
