// Kernels that write and check a pattern, in which each word depends on the seed and its position.
#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>

#include "caulk/types.hpp"
#include "tools/gpu_check/driver.hpp"

namespace caulk::gpu_check {

// A block, and the pattern that it should hold.
struct Patterned {
  Address address{};
  std::size_t size = 0;
  std::uint32_t seed = 0;
  CUstream stream = nullptr;
};

// A series of blocks of one size, `stride` apart and with rising seeds, each read `passes` times.
struct Repeat {
  std::size_t stride = 0;
  std::uint32_t blocks = 1;
  std::uint32_t passes = 1;
};

// Each call queues a kernel, and does not wait for it.
class Kernels {
 public:
  // With `overlaps`, a check may start before the fill ahead of it has ended, by programmatic
  // dependent launch. That needs compute capability 9.0.
  explicit Kernels(bool overlaps);

  void fill(const Patterned& block) const;
  // Adds the number of wrong words to the 64-bit counter at `mismatches`.
  void check(const Patterned& block, Address mismatches, const Repeat& repeat = {}) const;
  // Keeps the stream busy, so that the host runs ahead of it.
  void delay(std::chrono::nanoseconds time, CUstream stream) const;

 private:
  const bool overlaps_;
  CUfunction fill_ = nullptr;
  CUfunction check_ = nullptr;
  CUfunction delay_ = nullptr;
};

}  // namespace caulk::gpu_check
