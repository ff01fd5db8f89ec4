// The state behind the simulated GPU: its devices, and the handles that CUDA's two APIs share.
//
// Kernels do nothing here. It shows memory and the order of calls, never values or speed.
// `CardSettings` describes the GPUs. The other settings are for tests. CAULK_SIMULATED_GPU_NO_VMM
// and CAULK_SIMULATED_GPU_NO_PEERS take virtual memory and peer access away, and
// CAULK_SIMULATED_GPU_HOST_CAPACITY bounds the pages in host memory. `Machine::rdma`, `host_pages`
// and `fault` describe three more.
#pragma once

#include <atomic>
#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string_view>
#include <vector>

#include "caulk/error.hpp"
#include "caulk/simulated_device.hpp"
#include "tools/simulated_gpu/cuda/card.hpp"

#define CAULK_CUDA_API extern "C" __attribute__((visibility("default")))

namespace caulk::simulated_gpu {

// Codes that the driver and the runtime share.
inline constexpr int kInvalidValue = 1;
inline constexpr int kInvalidDevice = 101;
inline constexpr int kInvalidContext = 201;
inline constexpr int kNotReady = 600;
inline constexpr int kIllegalAddress = 700;
inline constexpr int kNotSupported = 801;
inline constexpr int kCaptureInvalidated = 901;

// What any library says of any error.
inline constexpr const char* kRefusal = "refused by the simulated GPU";

[[noreturn]] inline void refuse(int code) { throw DriverError(code, kRefusal); }

// Runs the body of an API call and gives its code.
template <typename Body>
int code_of(Body body) noexcept {
  try {
    body();
    return 0;
  } catch (const DriverError& error) {
    return error.result();
  }
}

template <typename T>
T or_out_of_memory(const std::optional<T>& granted) {
  if (!granted) refuse(DriverError::kOutOfMemoryResult);
  return *granted;
}

// An event's handle names its GPU too, since either API may use it from any context.
struct EventHandle {
  int device = 0;
  Event event{};

  static EventHandle from(const void* handle);
  template <typename Handle>
  Handle as() const {
    return reinterpret_cast<Handle>(static_cast<std::uintptr_t>(event) << 8 |
                                    static_cast<std::uintptr_t>(device));
  }
};

class Machine {
 public:
  // Never destroyed: programs call CUDA during exit.
  static Machine& get();
  // The settings are read at the first `get`, so what must not fix them asks this first.
  static bool has_started();

  // In a simulation, the GPUs do not start in a Python process that has not called this.
  static void note_guards();

  int count() const { return static_cast<int>(gpus_.size()); }
  const CardSettings& card() const { return card_; }
  // A simulated device has only the room beside the context, which the card's total includes.
  MemoryInfo memory_of(Device& device) const;
  // The NUMA node of every GPU. It is not 0, so that a caller who never asks is found out.
  static constexpr int kNearestNode = 1;
  static bool has_peer_access();
  // CAULK_SIMULATED_GPU_RDMA: pages for RDMA are "absent", "refused" though advertised,
  // "inaccessible" as under WSL2, or it "works".
  static std::string_view rdma();
  // CAULK_SIMULATED_GPU_HOST_PAGES: pages in host memory are "absent", "refused" though advertised,
  // "refused_by_node" as in a container, "node_is_full", or it "works".
  static std::string_view host_pages();
  // CAULK_SIMULATED_GPU_FAULT, for a driver that breaks what Caulk relies on. With "alias", a page
  // answers with its first address. With "unmap", a kernel faults if any page is unmapped while it
  // runs. With "seam", a copy from both the card and the host comes out wrong, and with "host_copy"
  // one from the host alone does. With "residency", access is refused as under WSL2 past half the
  // card.
  static std::string_view fault();
  void note_kernel() { has_kernel_ = true; }
  void note_unmap();
  void note_synchronized();

  SimulatedDevice& gpu(int ordinal) const;
  // The GPU whose memory is mapped at `address`.
  std::optional<int> owner_of(Address address) const;

  // As on a real driver, the handle of a destroyed stream goes to the next one made.
  Stream create_stream(int device);
  void destroy_stream(Stream stream);
  // The default streams belong to the `current` device.
  int device_of(Stream stream, int current);

 private:
  Machine();

  const CardSettings card_ = CardSettings::from_environment();
  std::vector<std::shared_ptr<SimulatedDevice>> gpus_;
  std::atomic<bool> has_kernel_{false};
  std::atomic<bool> has_faulted_{false};
  std::mutex mutex_;
  std::map<std::uintptr_t, int> streams_;
};

inline SimulatedDevice& gpu(int ordinal) { return Machine::get().gpu(ordinal); }

// The runtime's device for this thread.
int& current_device();

// The value of a `cudaDeviceAttr` or `CUdevice_attribute`, which are numbered alike.
int device_attribute(int attribute, int device);

// A function of the driver API by its unversioned name, or null.
void* find_driver_function(std::string_view name);

}  // namespace caulk::simulated_gpu
