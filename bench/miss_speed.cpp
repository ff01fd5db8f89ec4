// Microseconds of CPU for a miss that moves the same pages, on a full card of each size in GiB.
// Usage: miss_speed GIB...
#include <fmt/format.h>

#include <algorithm>
#include <chrono>
#include <span>
#include <string>
#include <vector>

#include "caulk/allocator.hpp"
#include "caulk/simulated_device.hpp"

namespace {

// No larger than the finest pages, so that every card holds each block in one.
constexpr std::size_t kBlock = 4 * caulk::kMiB;
constexpr std::size_t kBlocksPerMiss = 8;
// As many as the gaps of a card of 16 GiB can serve.
constexpr std::size_t kMisses = 250;

// Half of the card is idle, in gaps of one block. The simulated driver's time is included.
double time_a_miss(std::size_t card) {
  caulk::Allocator allocator(caulk::SimulatedDevice::create({.capacity = card}));
  std::vector<void*> blocks(card / kBlock);
  for (void*& block : blocks) block = allocator.allocate(kBlock);
  for (std::size_t i = 0; i < blocks.size(); i += 2) allocator.deallocate(blocks[i]);
  const auto miss = [&] { blocks.push_back(allocator.allocate(kBlocksPerMiss * kBlock)); };
  // The first miss indexes all those frees, which is work that goes by the frees.
  miss();

  const auto start = std::chrono::steady_clock::now();
  for (std::size_t i = 0; i < kMisses; ++i) miss();
  const std::chrono::duration<double, std::micro> took = std::chrono::steady_clock::now() - start;
  return took.count() / kMisses;
}

}  // namespace

int main(int argc, char** argv) try {
  for (const char* const gib : std::span(argv + 1, argv + argc)) {
    const std::size_t card = std::stoul(gib) * caulk::kGiB;
    fmt::print("{}\n", std::min({time_a_miss(card), time_a_miss(card), time_a_miss(card)}));
  }
  return 0;
} catch (const std::exception& error) {
  fmt::print(stderr, "{}\n", error.what());
  return 2;
}
