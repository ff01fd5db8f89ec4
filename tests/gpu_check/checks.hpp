#pragma once

#include <functional>
#include <string>
#include <vector>

namespace caulk::gpu_check {

struct Check {
  std::string name;
  // Returns what it saw. Throws if that is wrong.
  std::function<std::string()> run;
};

// That data in Caulk's blocks stays intact.
std::vector<Check> allocator_checks();
// Caulk beside cudaMalloc and cudaMallocAsync.
std::vector<Check> latency_measurements();
// How long driver calls take, and what the driver does where its documentation is silent.
std::vector<Check> driver_measurements();

}  // namespace caulk::gpu_check
