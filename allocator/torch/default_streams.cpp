#include "allocator/torch/default_streams.hpp"

#include <array>
#include <atomic>
#include <memory>

#include "allocator/api/registry.hpp"
#include "allocator/device/cuda/cuda_driver.hpp"

namespace caulk::torch {

CUstream_st* default_stream_proxy(int device) {
  static constinit std::array<std::atomic<CUstream>, registry::kMaxDevices> proxies{};
  std::atomic<CUstream>& proxy = proxies.at(static_cast<std::size_t>(device));
  if (CUstream known = proxy.load()) return known;

  // The GPU's allocator keeps its context alive, and the stream with it.
  registry::get(device);
  const std::shared_ptr<Device> gpu = open_cuda_device(device);
  const DeviceScope scope(*gpu);
  const cuda::Driver& driver = cuda::Driver::get();
  CUstream made = nullptr;
  // Without CU_STREAM_NON_BLOCKING, all that is put on a stream waits for the default one.
  driver.check(driver.cuStreamCreate(&made, CU_STREAM_DEFAULT), "cuStreamCreate");
  if (CUstream raced = nullptr; !proxy.compare_exchange_strong(raced, made))
    driver.cuStreamDestroy(made);
  return proxy.load();
}

}  // namespace caulk::torch
