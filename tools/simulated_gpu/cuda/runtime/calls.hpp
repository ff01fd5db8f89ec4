// What the simulated GPU's runtime API files share.
#pragma once

#include <cuda_runtime_api.h>

#include "absl/cleanup/cleanup.h"
#include "tools/simulated_gpu/cuda/machine.hpp"
#include "tools/simulated_gpu/cuda/runtime/polling.hpp"

namespace caulk::simulated_gpu {

cudaError_t& last_error();

// Runs the body of a runtime call. An error also stays in the thread's last-error slot.
template <typename Body>
cudaError_t runtime_call(Body body) noexcept {
  const auto error = static_cast<cudaError_t>(code_of(body));
  if (error != cudaSuccess && error != cudaErrorNotReady) last_error() = error;
  return error;
}

// The runtime binds a context by itself, but unlike DeviceScope it lifts no capture ban.
template <typename Body>
auto in_context(int device, Body body) {
  SimulatedDevice& simulated = gpu(device);
  simulated.push_context();
  const absl::Cleanup pop = [&] { simulated.pop_context(); };
  return body(simulated);
}

inline int device_of(Stream stream) { return Machine::get().device_of(stream, current_device()); }

inline void launch_on(Stream stream) {
  gpu(device_of(stream)).launch(stream);
  Polling::of_this_thread().note_launch();
}

}  // namespace caulk::simulated_gpu
