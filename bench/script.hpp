// A list of allocations and frees that leaves nothing live, in a form that is cheap to walk.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

struct CUstream_st;

namespace caulk::bench {

struct Step {
  bool is_free = false;
  std::size_t size = 0;
  CUstream_st* stream = nullptr;
  // Reused after a free, so that the benchmark's own table stays in cache.
  std::size_t slot = 0;
};

struct Script {
  std::string name;
  std::vector<Step> steps;
  std::size_t slots = 0;
};

// The busiest device of a trace.
Script script_from_trace(const std::string& path);
// Sizes from 512 B to 64 MiB with random lifetimes.
Script random_script();

}  // namespace caulk::bench
