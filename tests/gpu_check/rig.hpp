// What the checks share: streams, patterned blocks, and the verdict on them.
#pragma once

#include <cuda_runtime_api.h>

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <stdexcept>
#include <string>
#include <vector>

#include "caulk/allocator.hpp"
#include "tests/gpu_check/kernels.hpp"

namespace caulk::gpu_check {

inline void require(bool holds, const std::string& otherwise) {
  if (!holds) throw std::runtime_error(otherwise);
}

inline void cuda(cudaError_t error) { require(error == cudaSuccess, cudaGetErrorString(error)); }

template <typename Body>
double microseconds_for(Body body) {
  const auto start = std::chrono::steady_clock::now();
  body();
  return std::chrono::duration<double, std::micro>(std::chrono::steady_clock::now() - start)
      .count();
}

// On the test double no kernel runs, and its hazard checks stand in for the patterns.
bool is_on_double();

struct Patterned {
  void* pointer = nullptr;
  std::size_t size = 0;
  std::uint32_t seed = 0;
  cudaStream_t stream = nullptr;
};

// Works on GPU 0.
class Rig {
 public:
  explicit Rig(std::size_t streams);
  Rig(const Rig&) = delete;
  Rig& operator=(const Rig&) = delete;
  ~Rig();

  cudaStream_t stream(std::size_t index) const { return streams_.at(index); }
  Counter* mismatches() const { return mismatches_; }

  // These queue kernels and do not wait for them.
  Patterned allocate(Allocator& allocator, std::size_t size, cudaStream_t stream);
  void check_on_other_stream(Allocator& allocator, const Patterned& block, cudaStream_t other);
  void check_and_free(Allocator& allocator, const Patterned& block);

  // Waits for the device, and returns the wrong words found since the last call.
  Counter take_mismatches();
  // Throws if any word was wrong, or if the double saw a hazard.
  void require_intact();

 private:
  std::vector<cudaStream_t> streams_;
  cudaEvent_t event_ = nullptr;
  Counter* mismatches_ = nullptr;
  std::uint32_t last_seed_ = 0;
};

}  // namespace caulk::gpu_check
