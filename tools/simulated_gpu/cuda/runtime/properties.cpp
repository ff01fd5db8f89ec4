// Describes the simulated GPU to the runtime and the driver.
#include <cuda.h>
#include <cuda_runtime_api.h>

#include <array>
#include <cstddef>
#include <cstdio>
#include <cstring>

#include "tools/simulated_gpu/cuda/runtime/calls.hpp"

namespace caulk::simulated_gpu {
namespace {

// The fields that matter in CUDA 12's cudaDeviceProp, which PyTorch before 2.11 was built with.
// NOLINTBEGIN(readability-identifier-naming, modernize-avoid-c-arrays): CUDA's own.
struct Cuda12Properties {
  char name[256];
  std::array<char, 32> unused0;
  size_t totalGlobalMem;
  size_t sharedMemPerBlock;
  int regsPerBlock;
  int warpSize;
  std::array<char, 8> unused1;
  int maxThreadsPerBlock;
  int maxThreadsDim[3];
  int maxGridSize[3];
  std::array<char, 12> unused2;
  int major;
  int minor;
  std::array<char, 20> unused3;
  int multiProcessorCount;
  std::array<char, 192> unused4;
  int pciBusID;
  std::array<char, 28> unused5;
  int l2CacheSize;
  int unused6;
  int maxThreadsPerMultiProcessor;
  std::array<char, 12> unused7;
  size_t sharedMemPerMultiprocessor;
  int regsPerMultiprocessor;
  std::array<char, 44> unused8;
  size_t sharedMemPerBlockOptin;
  std::array<char, 8> unused9;
  int maxBlocksPerMultiProcessor;
  std::array<char, 316> unused10;
};
// NOLINTEND(readability-identifier-naming, modernize-avoid-c-arrays)
static_assert(sizeof(Cuda12Properties) == 1032 && offsetof(Cuda12Properties, major) == 360 &&
              offsetof(Cuda12Properties, maxBlocksPerMultiProcessor) == 712);

template <typename Properties>
void describe(Properties& out, int device) {
  const auto get = [&](int attribute) { return device_attribute(attribute, device); };
  const auto get_size = [&](int attribute) { return static_cast<size_t>(get(attribute)); };
  std::memset(&out, 0, sizeof out);
  std::snprintf(out.name, sizeof out.name, "%s", Machine::get().card().name.c_str());
  out.totalGlobalMem =
      in_context(device, [](Device& each) { return Machine::get().memory_of(each).total; });
  out.major = get(cudaDevAttrComputeCapabilityMajor);
  out.minor = get(cudaDevAttrComputeCapabilityMinor);
  out.multiProcessorCount = get(cudaDevAttrMultiProcessorCount);
  out.pciBusID = get(cudaDevAttrPciBusId);
  out.l2CacheSize = get(cudaDevAttrL2CacheSize);
  out.warpSize = get(cudaDevAttrWarpSize);
  out.maxThreadsPerBlock = get(cudaDevAttrMaxThreadsPerBlock);
  out.maxThreadsPerMultiProcessor = get(cudaDevAttrMaxThreadsPerMultiProcessor);
  out.maxBlocksPerMultiProcessor = get(cudaDevAttrMaxBlocksPerMultiprocessor);
  out.regsPerBlock = out.regsPerMultiprocessor = get(cudaDevAttrMaxRegistersPerBlock);
  out.sharedMemPerBlock = get_size(cudaDevAttrMaxSharedMemoryPerBlock);
  out.sharedMemPerBlockOptin = get_size(cudaDevAttrMaxSharedMemoryPerBlockOptin);
  out.sharedMemPerMultiprocessor = get_size(cudaDevAttrMaxSharedMemoryPerMultiprocessor);
  for (int axis = 0; axis < 3; ++axis) {
    out.maxThreadsDim[axis] = get(cudaDevAttrMaxBlockDimX + axis);
    out.maxGridSize[axis] = get(cudaDevAttrMaxGridDimX + axis);
  }
}

}  // namespace

int device_attribute(int attribute, int device) {
  const CardSettings& card = Machine::get().card();
  switch (attribute) {
    case CU_DEVICE_ATTRIBUTE_VIRTUAL_MEMORY_MANAGEMENT_SUPPORTED:
      return in_context(device, [](Device& each) { return each.page_granularity() ? 1 : 0; });
    case CU_DEVICE_ATTRIBUTE_GPU_DIRECT_RDMA_WITH_CUDA_VMM_SUPPORTED:
      return Machine::rdma() == "absent" ? 0 : 1;
    case CU_DEVICE_ATTRIBUTE_HOST_NUMA_VIRTUAL_MEMORY_MANAGEMENT_SUPPORTED:
    case CU_DEVICE_ATTRIBUTE_HOST_VIRTUAL_MEMORY_MANAGEMENT_SUPPORTED:
      return Machine::host_pages() == "absent" ? 0 : 1;
    case CU_DEVICE_ATTRIBUTE_HOST_NUMA_ID: return Machine::kNearestNode;
    case cudaDevAttrComputeCapabilityMajor: return card.capability / 10;
    case cudaDevAttrComputeCapabilityMinor: return card.capability % 10;
    case cudaDevAttrMultiProcessorCount: return card.processors;
    case cudaDevAttrWarpSize: return 32;
    case cudaDevAttrMaxBlocksPerMultiprocessor: return card.limits.blocks;
    case cudaDevAttrMaxThreadsPerBlock:
    case cudaDevAttrMaxBlockDimX:
    case cudaDevAttrMaxBlockDimY: return 1024;
    case cudaDevAttrMaxBlockDimZ: return 64;
    case cudaDevAttrMaxGridDimX: return INT32_MAX;
    case cudaDevAttrMaxGridDimY:
    case cudaDevAttrMaxGridDimZ: return 65535;
    case cudaDevAttrMaxThreadsPerMultiProcessor: return card.limits.threads;
    case cudaDevAttrMaxRegistersPerBlock:
    case cudaDevAttrMaxRegistersPerMultiprocessor: return 65536;
    case cudaDevAttrMaxSharedMemoryPerBlock: return 48 * 1024;
    case cudaDevAttrMaxSharedMemoryPerBlockOptin: return card.limits.shared_kib_per_block * 1024;
    case cudaDevAttrMaxSharedMemoryPerMultiprocessor: return card.limits.shared_kib * 1024;
    case cudaDevAttrL2CacheSize: return card.cache_mib << 20;
    case cudaDevAttrPciBusId: return device;
    // An A100's clock rates and bus width, in kHz and bits. Inductor divides by them to estimate
    // how long a kernel takes.
    case cudaDevAttrClockRate: return 1'410'000;
    case cudaDevAttrMemoryClockRate: return 1'215'000;
    case cudaDevAttrGlobalMemoryBusWidth: return 5120;
    case cudaDevAttrConcurrentManagedAccess:
    case cudaDevAttrCooperativeLaunch:
    case cudaDevAttrManagedMemory:
    case cudaDevAttrUnifiedAddressing: return 1;
    default: return 0;
  }
}

CAULK_CUDA_API cudaError_t cudaDeviceGetAttribute(int* value, cudaDeviceAttr attr, int device) {
  return runtime_call([&] { *value = device_attribute(attr, device); });
}

CAULK_CUDA_API cudaError_t cudaGetDeviceProperties(cudaDeviceProp* prop, int device) {
  return runtime_call([&] { describe(*prop, device); });
}

// NOLINTNEXTLINE(readability-identifier-naming)
CAULK_CUDA_API cudaError_t cudaGetDeviceProperties_v2(void* prop, int device) {
  return runtime_call([&] { describe(*static_cast<Cuda12Properties*>(prop), device); });
}

}  // namespace caulk::simulated_gpu
