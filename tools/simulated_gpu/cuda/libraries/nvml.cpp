// NVML. It never starts CUDA, since a program may ask it first and then choose its GPUs.
#include <cuda_runtime_api.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <cstdio>
#include <optional>
#include <string>

#include "allocator/base/text.hpp"
#include "tools/simulated_gpu/cuda/machine.hpp"
#include "tools/simulated_gpu/cuda/stubs.hpp"

// NOLINTBEGIN(readability-identifier-naming): NVML's names.
namespace caulk::simulated_gpu {
namespace {

constexpr int kNvmlInvalidArgument = 2;
constexpr int kNvmlNotSupported = 3;
constexpr int kNvmlNotFound = 6;
constexpr int kNvmlInsufficientSize = 7;

// NVML's number for a GPU, plus one so that no handle is null.
enum class NvmlHandle : std::uintptr_t {};

// NVML shows all of a machine's GPUs, whichever CUDA_VISIBLE_DEVICES names. So the machine is taken
// to be just large enough to have those.
class NvmlView {
 public:
  const CardSettings& card() const { return card_; }

  unsigned count() const {
    int count = card_.count;
    for (int ordinal = 0; ordinal < std::ssize(card_.visible); ++ordinal)
      count = std::max(count, index_of(ordinal) + 1);
    return static_cast<unsigned>(count);
  }

  NvmlHandle handle_of(int ordinal) const { return static_cast<NvmlHandle>(index_of(ordinal) + 1); }

  std::optional<int> ordinal_of(NvmlHandle handle) const {
    for (int ordinal = 0; ordinal < std::ssize(card_.visible); ++ordinal) {
      if (handle_of(ordinal) == handle) return ordinal;
    }
    return std::nullopt;
  }

  std::string uuid_of(NvmlHandle handle) const {
    const std::optional<int> ordinal = ordinal_of(handle);
    if (ordinal && !parse_number(name_of(*ordinal))) return name_of(*ordinal);
    return "GPU-simulated-" + std::to_string(static_cast<std::uintptr_t>(handle) - 1);
  }

  std::size_t used(NvmlHandle handle) const {
    const std::optional<int> ordinal = ordinal_of(handle);
    if (!ordinal || !Machine::has_started()) return 0;
    return card_.context + gpu(*ordinal).report().used;
  }

 private:
  const std::string& name_of(int ordinal) const {
    return card_.visible.at(static_cast<std::size_t>(ordinal));
  }
  int index_of(int ordinal) const {
    return static_cast<int>(parse_number(name_of(ordinal)).value_or(ordinal));
  }

  CardSettings card_ =
      Machine::has_started() ? Machine::get().card() : CardSettings::from_environment();
};

int write_text(char* to, unsigned room, const std::string& text) {
  if (text.size() >= room) return kNvmlInsufficientSize;
  std::snprintf(to, room, "%s", text.c_str());
  return 0;
}

struct NvmlMemory {
  std::uint64_t total, free, used;
};
struct NvmlMemoryV2 {
  unsigned version;
  std::uint64_t total, reserved, free, used;
};

struct NvmlProcess {
  unsigned id;
  std::uint64_t used;
};
struct NvmlProcessV3 {
  unsigned id;
  std::uint64_t used;
  // All ones say that the GPU is not partitioned.
  unsigned gpu_instance = ~0U;
  unsigned compute_instance = ~0U;
};
// The fields that every version begins with. The state 0 says that there is no fabric.
struct NvmlFabric {
  unsigned version;
  std::array<char, 16> cluster{};
  int status = 0;
  unsigned clique = 0;
  char state = 0;
};
using NvmlUtilization = std::array<unsigned, 2>;

// Each process has simulated GPUs of its own, so it never sees another.
template <typename Process>
int list_this_process(NvmlHandle handle, unsigned* count, Process* processes) {
  const unsigned room = *count;
  const std::size_t used = NvmlView().used(handle);
  *count = used > 0 ? 1 : 0;
  if (room < *count) return kNvmlInsufficientSize;
  if (used > 0) *processes = {static_cast<unsigned>(getpid()), used};
  return 0;
}

}  // namespace

SUCCEEDS(nvmlInit)
SUCCEEDS(nvmlInit_v2)
SUCCEEDS(nvmlInitWithFlags)
SUCCEEDS(nvmlShutdown)
// Programs log these gauges, and should not fail for it.
ANSWERS(nvmlDeviceGetClockInfo, 3, unsigned, 0)
ANSWERS(nvmlDeviceGetPowerUsage, 2, unsigned, 0)
ANSWERS(nvmlDeviceGetTemperature, 3, unsigned, 0)
ANSWERS(nvmlDeviceGetUtilizationRates, 2, NvmlUtilization, {})

// This is how a real card says that it has no NVLink.
CAULK_CUDA_API int nvmlDeviceGetNvLinkRemoteDeviceType() { return kNvmlNotSupported; }
CAULK_CUDA_API int nvmlDeviceGetNvLinkRemotePciInfo_v2() { return kNvmlNotSupported; }

CAULK_CUDA_API int nvmlDeviceGetGpuFabricInfoV(NvmlHandle, NvmlFabric* fabric) {
  *fabric = {fabric->version};
  return 0;
}

CAULK_CUDA_API int nvmlSystemGetCudaDriverVersion_v2(int* version) {
  return cudaDriverGetVersion(version);
}

CAULK_CUDA_API int nvmlDeviceGetComputeRunningProcesses(NvmlHandle handle, unsigned* count,
                                                        NvmlProcess* processes) {
  return list_this_process(handle, count, processes);
}

CAULK_CUDA_API int nvmlDeviceGetComputeRunningProcesses_v3(NvmlHandle handle, unsigned* count,
                                                           NvmlProcessV3* processes) {
  return list_this_process(handle, count, processes);
}

CAULK_CUDA_API const char* nvmlErrorString(int) { return kRefusal; }

CAULK_CUDA_API int nvmlSystemGetDriverVersion(char* version, unsigned room) {
  return write_text(version, room, "580.0");  // The first for CUDA 13.
}

CAULK_CUDA_API int nvmlDeviceGetCount_v2(unsigned* count) {
  *count = NvmlView().count();
  return 0;
}

CAULK_CUDA_API int nvmlDeviceGetHandleByIndex_v2(unsigned index, NvmlHandle* handle) {
  *handle = NvmlHandle{index + 1};
  return index < NvmlView().count() ? 0 : kNvmlInvalidArgument;
}

// A simulated GPU's bus is its ordinal, and the text is "domain:bus:device.function".
CAULK_CUDA_API int nvmlDeviceGetHandleByPciBusId_v2(const char* id, NvmlHandle* handle) {
  const NvmlView view;
  unsigned bus = 0;
  if (std::sscanf(id, "%*x:%x", &bus) != 1 || bus >= view.card().visible.size())
    return kNvmlNotFound;
  *handle = view.handle_of(static_cast<int>(bus));
  return 0;
}

CAULK_CUDA_API int nvmlDeviceGetHandleByUUID(const char* uuid, NvmlHandle* handle) {
  const NvmlView view;
  for (unsigned index = 0; index < view.count(); ++index) {
    *handle = NvmlHandle{index + 1};
    if (view.uuid_of(*handle) == uuid) return 0;
  }
  return kNvmlNotFound;
}

CAULK_CUDA_API int nvmlDeviceGetIndex(NvmlHandle handle, unsigned* index) {
  *index = static_cast<unsigned>(handle) - 1;
  return 0;
}

CAULK_CUDA_API int nvmlDeviceGetName(NvmlHandle, char* name, unsigned room) {
  return write_text(name, room, NvmlView().card().name);
}

CAULK_CUDA_API int nvmlDeviceGetUUID(NvmlHandle handle, char* uuid, unsigned room) {
  return write_text(uuid, room, NvmlView().uuid_of(handle));
}

CAULK_CUDA_API int nvmlDeviceGetCudaComputeCapability(NvmlHandle, int* major, int* minor) {
  const int capability = NvmlView().card().capability;
  *major = capability / 10;
  *minor = capability % 10;
  return 0;
}

CAULK_CUDA_API int nvmlDeviceGetMemoryInfo(NvmlHandle handle, NvmlMemory* memory) {
  const NvmlView view;
  const std::size_t used = view.used(handle);
  *memory = {view.card().capacity, view.card().capacity - used, used};
  return 0;
}

CAULK_CUDA_API int nvmlDeviceGetMemoryInfo_v2(NvmlHandle handle, NvmlMemoryV2* memory) {
  NvmlMemory plain{};
  nvmlDeviceGetMemoryInfo(handle, &plain);
  *memory = {memory->version, plain.total, 0, plain.free, plain.used};
  return 0;
}

}  // namespace caulk::simulated_gpu
// NOLINTEND(readability-identifier-naming)
