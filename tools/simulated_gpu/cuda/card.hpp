// The kind of GPU that is simulated, as the environment describes it.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

namespace caulk::simulated_gpu {

// What one multiprocessor can hold, from the CUDA programming guide's table of capabilities.
struct ProcessorLimits {
  int threads = 0;
  int blocks = 0;
  int shared_kib = 0;
  int shared_kib_per_block = 0;
};

// How one card reaches another's memory, as far as NCCL is concerned.
enum class Link : std::uint8_t { kNvlink, kPcie, kHost };

struct CardSettings {
  // Ends the process, with a line that says why, if a setting makes no sense.
  static CardSettings from_environment();

  int count = 0;             // CAULK_SIMULATED_GPU_DEVICES
  std::string name;          // CAULK_SIMULATED_GPU_NAME
  std::size_t capacity = 0;  // CAULK_SIMULATED_GPU_CAPACITY
  std::size_t context = 0;   // CAULK_SIMULATED_GPU_CONTEXT: the part of it in use from the start.
  int capability = 0;        // CAULK_SIMULATED_GPU_CAPABILITY, with 8.6 as 86.
  int processors = 0;        // CAULK_SIMULATED_GPU_PROCESSORS
  // CAULK_SIMULATED_GPU_LINK: "nvlink", "pcie" or "host".
  Link link = Link::kNvlink;
  ProcessorLimits limits;
  // The L2 cache. Inductor allocates as much to flush it while it tunes a kernel.
  int cache_mib = 0;
  // What CUDA_VISIBLE_DEVICES calls each GPU that CUDA shows, or else its number.
  std::vector<std::string> visible;
};

const char* setting(const char* name, const char* otherwise);

}  // namespace caulk::simulated_gpu
