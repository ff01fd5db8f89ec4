// The calls of the driver API that programs make and allocators do not.
#include <cuda.h>

#include <cstdio>

#include "tools/simulated_gpu/cuda/driver/pages.hpp"
#include "tools/simulated_gpu/cuda/managed_memory.hpp"
#include "tools/simulated_gpu/cuda/runtime/calls.hpp"

// NOLINTBEGIN(readability-*): the parameters are not named as in CUDA's headers.
namespace caulk::simulated_gpu {
namespace {

// The two APIs number their errors alike.
CUresult as_result(cudaError_t error) { return static_cast<CUresult>(error); }

void answer_query(void* answer, CUpointer_attribute attribute, Address address) {
  const std::optional<ManagedMemory::Range> managed = ManagedMemory::get().range_at(address);
  const std::optional<int> owner = managed ? managed->gpu : Machine::get().owner_of(address);
  if (!owner) refuse(kInvalidValue);
  const Address start = (managed ? managed->extent : gpu(*owner).mapping_at(address)).begin;
  const std::optional<Pages::Facts> page = Pages::get().at(start);
  if (attribute == CU_POINTER_ATTRIBUTE_IS_GPU_DIRECT_RDMA_CAPABLE) {
    *static_cast<int*>(answer) = page ? page->is_for_rdma : Machine::rdma() == "works";
  } else if (attribute == CU_POINTER_ATTRIBUTE_RANGE_START_ADDR) {
    *static_cast<Address*>(answer) = start;
  } else if (attribute == CU_POINTER_ATTRIBUTE_DEVICE_POINTER) {
    const bool confuses = page && Machine::fault() == "alias";
    *static_cast<Address*>(answer) = confuses ? page->first_mapped_at + (address - start) : address;
  } else if (attribute == CU_POINTER_ATTRIBUTE_IS_MANAGED) {
    *static_cast<int*>(answer) = managed.has_value();
  } else if (attribute == CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL) {
    *static_cast<int*>(answer) = *owner;
  } else if (attribute == CU_POINTER_ATTRIBUTE_MEMORY_TYPE) {
    *static_cast<CUmemorytype*>(answer) = CU_MEMORYTYPE_DEVICE;
  } else {
    refuse(kNotSupported);
  }
}

}  // namespace

CAULK_CUDA_API CUresult cuDriverGetVersion(int* version) {
  return as_result(cudaDriverGetVersion(version));
}

CAULK_CUDA_API CUresult cuGetErrorName(CUresult error, const char** name) {
  return cuGetErrorString(error, name);
}

CAULK_CUDA_API CUresult cuDeviceGetName(char* name, int length, CUdevice) {
  std::snprintf(name, static_cast<size_t>(length), "%s", Machine::get().card().name.c_str());
  return CUDA_SUCCESS;
}

CAULK_CUDA_API CUresult cuDeviceCanAccessPeer(int* can, CUdevice device, CUdevice peer) {
  return as_result(cudaDeviceCanAccessPeer(can, device, peer));
}

CAULK_CUDA_API CUresult cuPointerGetAttribute(void* answer, CUpointer_attribute attribute,
                                              CUdeviceptr address) {
  return static_cast<CUresult>(code_of([&] { answer_query(answer, attribute, Address{address}); }));
}

// The simulated driver writes no log.
CAULK_CUDA_API CUresult cuLogsRegisterCallback(CUlogsCallback, void*,
                                               CUlogsCallbackHandle* handle) {
  if (handle != nullptr) *handle = nullptr;
  return CUDA_SUCCESS;
}

CAULK_CUDA_API CUresult cuStreamBeginCapture(CUstream stream, CUstreamCaptureMode mode) {
  return as_result(cudaStreamBeginCapture(stream, static_cast<cudaStreamCaptureMode>(mode)));
}

CAULK_CUDA_API CUresult cuStreamEndCapture(CUstream stream, CUgraph* graph) {
  return as_result(cudaStreamEndCapture(stream, graph));
}

CAULK_CUDA_API CUresult cuGraphInstantiateWithFlags(CUgraphExec* executable, CUgraph graph,
                                                    unsigned long long flags) {
  return as_result(cudaGraphInstantiateWithFlags(executable, graph, flags));
}

CAULK_CUDA_API CUresult cuGraphLaunch(CUgraphExec executable, CUstream stream) {
  return as_result(cudaGraphLaunch(executable, stream));
}

}  // namespace caulk::simulated_gpu
// NOLINTEND(readability-*)
