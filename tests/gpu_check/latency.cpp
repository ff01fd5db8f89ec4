// Caulk beside the driver's own allocators.
#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <numeric>
#include <random>

#include "tests/gpu_check/checks.hpp"
#include "tests/gpu_check/rig.hpp"

namespace caulk::gpu_check {
namespace {

// Replaces random blocks of 512 B to 32 MiB. The first half of the run is a warm-up.
template <typename Allocate, typename Free>
std::string time_operations(Allocate allocate, Free free) {
  constexpr std::size_t kRounds = 4000;
  std::mt19937_64 random(1);  // NOLINT(cert-*): the same requests for each allocator.
  std::array<void*, 64> blocks{};
  std::vector<double> times;
  for (std::size_t round = 0; round < kRounds; ++round) {
    if (round == kRounds / 2) times.clear();
    void*& block = blocks.at(random() % blocks.size());
    const std::size_t most = std::size_t{512} << random() % 17;
    const std::size_t size = 1 + random() % most;
    if (block != nullptr) times.push_back(microseconds_for([&] { free(block); }));
    times.push_back(microseconds_for([&] { block = allocate(size); }));
  }
  std::ranges::for_each(blocks, free);
  cuda(cudaDeviceSynchronize());
  std::ranges::sort(times);
  return fmt::format("mean {:.3f} us, 99th percentile {:.3f} us",
                     std::reduce(times.begin(), times.end()) / static_cast<double>(times.size()),
                     times[times.size() * 99 / 100]);
}

std::string time_caulk() {
  Allocator allocator(open_cuda_device(0));
  return time_operations([&](std::size_t size) { return allocator.allocate(size); },
                         [&](void* block) { allocator.deallocate(block); });
}

std::string time_cuda_malloc() {
  const auto allocate = [](std::size_t size) {
    void* block = nullptr;
    cuda(cudaMalloc(&block, size));
    return block;
  };
  return time_operations(allocate, [](void* block) { cuda(cudaFree(block)); });
}

// Nothing synchronises during the run, so the driver's pool keeps its memory.
std::string time_cuda_malloc_async() {
  int is_supported = 0;
  cuda(cudaDeviceGetAttribute(&is_supported, cudaDevAttrMemoryPoolsSupported, 0));
  if (is_supported == 0) return "this device has no memory pools";
  const auto allocate = [](std::size_t size) {
    void* block = nullptr;
    cuda(cudaMallocAsync(&block, size, nullptr));
    return block;
  };
  return time_operations(allocate, [](void* block) { cuda(cudaFreeAsync(block, nullptr)); });
}

}  // namespace

std::vector<Check> latency_measurements() {
  return {{"an operation of Caulk", time_caulk},
          {"an operation of cudaMalloc", time_cuda_malloc},
          {"an operation of cudaMallocAsync", time_cuda_malloc_async}};
}

}  // namespace caulk::gpu_check
