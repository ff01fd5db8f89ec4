// What `./dev gpu-check` runs.
#include <fmt/format.h>

#include <cstdio>

#include "caulk/sizes.hpp"
#include "tests/gpu_check/checks.hpp"
#include "tests/gpu_check/rig.hpp"

namespace caulk::gpu_check {
namespace {

std::string describe_gpu() {
  cudaDeviceProp card{};
  int driver = 0;
  cuda(cudaGetDeviceProperties(&card, 0));
  cuda(cudaDriverGetVersion(&driver));
  return fmt::format("{}, {}, CUDA driver {}.{}{}", card.name, format_size(card.totalGlobalMem),
                     driver / 1000, driver % 1000 / 10,
                     is_on_double() ? ". No value or time below is a GPU's" : "");
}

bool passes(const Check& check) {
  bool passed = true;
  try {
    fmt::print("ok      {}: {}\n", check.name, check.run());
  } catch (const std::exception& error) {
    fmt::print("FAILED  {}: {}\n", check.name, error.what());
    passed = false;
  }
  std::fflush(stdout);
  return passed;
}

int run() {
  if (!passes({"GPU 0", describe_gpu})) return 1;
  int failures = 0;
  for (const std::vector<Check>& group :
       {allocator_checks(), latency_measurements(), driver_measurements()}) {
    for (const Check& check : group) failures += passes(check) ? 0 : 1;
  }
  fmt::print("{} checks failed\n", failures);
  return failures == 0 ? 0 : 1;
}

}  // namespace
}  // namespace caulk::gpu_check

int main() { return caulk::gpu_check::run(); }  // NOLINT(bugprone-exception-escape)
