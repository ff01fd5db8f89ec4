// What the checks share: the GPU, streams, patterned blocks, and the verdict on them.
#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string>
#include <vector>

#include "caulk/allocator.hpp"
#include "tools/gpu_check/checks.hpp"
#include "tools/gpu_check/kernels.hpp"

namespace caulk::gpu_check {

using Clock = std::chrono::steady_clock;

// GPU 0. The first call makes its context current for good.
const std::shared_ptr<Device>& gpu();
int attribute(CUdevice_attribute name);

// The options in `text`, but with segments if the user's CAULK_CONF has them.
Options options_from(const std::string& text);

// On the simulated GPU no kernel runs, and its hazard checks stand in for the patterns.
bool is_on_simulated_gpu();

inline void require(bool holds, const std::string& otherwise) {
  if (!holds) throw std::runtime_error(otherwise);
}

// Skips the check unless this much is free, and some more for whoever else uses the GPU.
void need_free(std::size_t size);

template <typename T>
T granted(const std::optional<T>& memory) {
  if (!memory) throw Skipped("another process has filled the GPU");
  return *memory;
}

template <typename Body>
double microseconds_for(Body body) {
  const auto start = Clock::now();
  body();
  return std::chrono::duration<double, std::micro>(Clock::now() - start).count();
}

CUstream make_stream();
void map_and_open(Address address, std::size_t size, PageHandle page);

// What a check needs to write patterns and to verify them. Its streams and memory last until the
// process ends, and only `take_mismatches` and `require_intact` wait for its kernels.
class Rig {
 public:
  explicit Rig(std::size_t streams, bool overlaps_kernels = false);

  CUstream stream(std::size_t index) const { return streams_.at(index); }
  // An allocator that has been told that the rig's streams are kept.
  std::unique_ptr<Allocator> make_allocator(const std::string& options) const;

  void check(const Patterned& block, const Repeat& repeat = {}) const;
  Patterned allocate(Allocator& allocator, std::size_t size, CUstream stream);
  void check_on_other_stream(Allocator& allocator, Patterned block, CUstream other) const;
  void check_and_free(Allocator& allocator, const Patterned& block) const;

  // Waits for the device, and returns the wrong words found since the last call.
  std::uint64_t take_mismatches() const;
  // Throws if any word was wrong, or if the simulated GPU saw a hazard.
  void require_intact() const;

  const Kernels kernels;

 private:
  std::vector<CUstream> streams_;
  const Event event_ = gpu()->create_event();
  const Address mismatches_ = granted(gpu()->allocate_segment(sizeof(std::uint64_t)));
  std::uint32_t last_seed_ = 0;
};

}  // namespace caulk::gpu_check
