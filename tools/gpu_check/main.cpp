// Runs one check for `caulk check`, and prints its outcome as JSON.
// Usage: caulk-check NAME [SECONDS]
#include <fmt/format.h>

#include <array>
#include <functional>
#include <map>
#include <nlohmann/json.hpp>
#include <string>

#include "tools/gpu_check/rig.hpp"

namespace caulk::gpu_check {
namespace {

CheckResult describe_gpu() {
  std::array<char, 256> name{};
  int driver = 0;
  CAULK_DRIVER(cuDeviceGetName, 2000, name.data(), name.size(), 0);
  CAULK_DRIVER(cuDriverGetVersion, 2020, &driver);
  const MemoryInfo memory = gpu()->memory_info();
  return {fmt::format("{}, compute capability {}.{}, driver for CUDA {}.{}", name.data(),
                      attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR),
                      attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR), driver / 1000,
                      driver % 1000 / 10),
          {{"total", memory.total},
           {"free", memory.free},
           {"count", cuda_device_count()},
           {"has_pages", Allocator(gpu(), options_from("")).backing().kind == BackingKind::kPages},
           {"is_simulated", is_on_simulated_gpu()}}};
}

CheckResult run(const std::string& name, std::chrono::seconds duration) {
  const std::map<std::string, std::function<CheckResult()>> checks = {
      {"gpu", describe_gpu},
      {"remapping", [=] { return remap_beside_long_kernels(duration); }},
      {"pointer-query", query_an_alias},
      {"driver-calls", time_driver_calls},
      {"planted-fault", find_a_planted_fault},
      {"pages", start_with_pages},
      {"pressure-pages", [] { return survive_pressure("page_size=auto"); }},
      {"pressure-equal-pages", [] { return survive_pressure("page_size=8MiB"); }},
      {"pressure-segments", [] { return survive_pressure("backing=segments"); }},
      {"moves", move_pages_behind_a_kernel},
      {"destroyed-streams", outlive_streams},
      {"fragmented-card", defragment_a_full_card},
      {"reserve", leave_room_for_others},
      {"graphs", keep_a_graphs_memory},
      {"capture-query", query_during_capture},
      {"dependent-launch", overlap_kernels_across_aliases},
      {"overflow", overflow_across_the_seam},
      {"latency", time_allocators},
      {"remapping-time", time_remapping},
      {"limits", find_limits},
      {"peers", let_a_peer_follow_moves}};
  require(checks.contains(name), "there is no check called " + name);
  gpu();
  return checks.at(name)();
}

void print(const char* status, const CheckResult& result) {
  const nlohmann::json outcome = {
      {"status", status}, {"text", result.text}, {"figures", result.figures}};
  fmt::print("{}\n", outcome.dump());
}

}  // namespace
}  // namespace caulk::gpu_check

int main(int argc, char** argv) {  // NOLINT(bugprone-exception-escape)
  namespace gpu_check = caulk::gpu_check;
  try {
    gpu_check::require(argc == 2 || argc == 3, "usage: caulk-check NAME [SECONDS]");
    gpu_check::print(
        "ok", gpu_check::run(argv[1], std::chrono::seconds(argc == 3 ? std::stoi(argv[2]) : 0)));
  } catch (const gpu_check::Skipped& reason) {
    gpu_check::print("skipped", {reason.what()});
  } catch (const std::exception& error) {
    gpu_check::print("failed", {error.what()});
    return 1;
  }
  return 0;
}
