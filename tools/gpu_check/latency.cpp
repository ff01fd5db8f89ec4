// Caulk beside the driver's own allocators.
#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <numeric>
#include <random>
#include <string>
#include <vector>

#include "tools/gpu_check/rig.hpp"

namespace caulk::gpu_check {
namespace {

// Replaces random blocks of 512 B to 32 MiB. The first half of the run is a warm-up.
template <typename Allocate, typename Free>
void time_operations(const std::string& name, Allocate allocate, Free free, CheckResult& result) {
  constexpr std::size_t kRounds = 4000;
  std::mt19937_64 random(1);  // NOLINT(cert-*): the same requests for each allocator.
  std::array<Address, 64> blocks{};
  std::vector<double> times;
  for (std::size_t round = 0; round < kRounds; ++round) {
    if (round == kRounds / 2) times.clear();
    Address& block = blocks.at(random() % blocks.size());
    const std::size_t most = std::size_t{512} << random() % 17;
    const std::size_t size = 1 + random() % most;
    if (block != Address{}) times.push_back(microseconds_for([&] { free(block); }));
    times.push_back(microseconds_for([&] { block = allocate(size); }));
  }
  std::ranges::for_each(blocks, free);
  gpu()->synchronize();
  std::ranges::sort(times);
  const double mean = std::reduce(times.begin(), times.end()) / static_cast<double>(times.size());
  const double tail = times[times.size() * 99 / 100];
  result.text += fmt::format("\n{:<16}{:>9.3f}{:>9.3f}", name, mean, tail);
  result.figures[name + "_mean_us"] = mean;
  result.figures[name + "_p99_us"] = tail;
}

}  // namespace

CheckResult time_allocators() {
  need_free(kGiB);
  CheckResult result{fmt::format("microseconds, with the reading of the clock\n{:<16}{:>9}{:>9}",
                                 "", "mean", "99%")};
  Allocator allocator(gpu(), options_from(""));
  time_operations(
      "Caulk", [&](std::size_t size) { return address_of(allocator.allocate(size)); },
      [&](Address block) { allocator.deallocate(pointer_to(block)); }, result);
  allocator.empty_cache();
  time_operations(
      "cuMemAlloc", [](std::size_t size) { return granted(gpu()->allocate_segment(size)); },
      [](Address block) { gpu()->free_segment(block); }, result);
  if (attribute(CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED) == 0) return result;

  // Nothing synchronises during the run, so the driver's pool keeps its memory.
  const auto allocate = [](std::size_t size) {
    CUdeviceptr block = 0;
    CAULK_DRIVER(cuMemAllocAsync, 11020, &block, size, nullptr);
    return Address{block};
  };
  const auto free = [](Address block) { CAULK_DRIVER(cuMemFreeAsync, 11020, raw(block), nullptr); };
  time_operations("cuMemAllocAsync", allocate, free, result);
  return result;
}

}  // namespace caulk::gpu_check
