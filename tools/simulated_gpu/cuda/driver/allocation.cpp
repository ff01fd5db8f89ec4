// The driver API. Unlike the runtime, it does nothing for a thread that has no current context.
#include <cuda.h>
#include <dlfcn.h>

#include <array>
#include <cstring>

#include "tools/simulated_gpu/cuda/driver/pages.hpp"
#include "tools/simulated_gpu/cuda/managed_memory.hpp"
#include "tools/simulated_gpu/cuda/runtime/calls.hpp"

// NOLINTBEGIN(readability-*): the parameters are not named as in CUDA's headers.
namespace caulk::simulated_gpu {
namespace {

// It has no destructor, so it works during a thread's exit too.
struct ContextStack {
  std::array<int, 16> devices{};
  std::size_t depth = 0;
};
thread_local ContextStack contexts;

// The device of the context on top of the thread's stack, or else the runtime's.
int device_of_this_thread() {
  return contexts.depth > 0 ? contexts.devices.at(contexts.depth - 1) : current_device();
}

CUcontext context_of(int device) {
  return reinterpret_cast<CUcontext>(static_cast<std::uintptr_t>(device) + 1);
}

template <typename Body>
CUresult driver_call(Body body) noexcept {
  return static_cast<CUresult>(code_of(body));
}

template <typename Body>
CUresult on_current(Body body) noexcept {
  return driver_call([&] {
    if (contexts.depth == 0) refuse(kInvalidContext);
    body(gpu(device_of_this_thread()));
  });
}

// The virtual memory calls need no context, and PyTorch makes them with the runtime's.
template <typename Body>
CUresult on_any(Body body) noexcept {
  return contexts.depth > 0 ? on_current(body)
                            : driver_call([&] { in_context(current_device(), body); });
}

Event event_of(CUevent event) { return EventHandle::from(event).event; }

}  // namespace

CAULK_CUDA_API CUresult cuInit(unsigned) {
  return Machine::get().count() > 0 ? CUDA_SUCCESS : CUDA_ERROR_NO_DEVICE;
}

CAULK_CUDA_API CUresult cuGetErrorString(CUresult error, const char** text) {
  *text = cudaGetErrorString(static_cast<cudaError_t>(error));
  return CUDA_SUCCESS;
}

CAULK_CUDA_API CUresult cuDeviceGet(CUdevice* device, int ordinal) {
  return driver_call([&] { *device = gpu(ordinal).ordinal(); });
}

CAULK_CUDA_API CUresult cuDeviceGetCount(int* count) {
  return driver_call([&] { *count = Machine::get().count(); });
}

CAULK_CUDA_API CUresult cuDeviceGetAttribute(int* value, CUdevice_attribute attribute,
                                             CUdevice device) {
  return driver_call([&] { *value = device_attribute(attribute, device); });
}

CAULK_CUDA_API CUresult cuDevicePrimaryCtxRetain(CUcontext* context, CUdevice device) {
  return driver_call([&] { *context = context_of(gpu(device).ordinal()); });
}

CAULK_CUDA_API CUresult cuDevicePrimaryCtxRelease(CUdevice) { return CUDA_SUCCESS; }

CAULK_CUDA_API CUresult cuDevicePrimaryCtxGetState(CUdevice, unsigned* flags, int* active) {
  *flags = 0;
  *active = 1;
  return CUDA_SUCCESS;
}

CAULK_CUDA_API CUresult cuCtxGetCurrent(CUcontext* context) {
  *context = context_of(device_of_this_thread());
  return CUDA_SUCCESS;
}

CAULK_CUDA_API CUresult cuCtxGetDevice(CUdevice* device) {
  return on_any([&](const Device& current) { *device = current.ordinal(); });
}

CAULK_CUDA_API CUresult cuCtxPushCurrent(CUcontext context) {
  return driver_call([&] {
    const auto device = static_cast<int>(reinterpret_cast<std::uintptr_t>(context) - 1);
    gpu(device).push_context();
    contexts.devices.at(contexts.depth++) = device;
  });
}

CAULK_CUDA_API CUresult cuCtxPopCurrent(CUcontext* context) {
  return on_current([&](Device& device) {
    *context = context_of(device.ordinal());
    device.pop_context();
    --contexts.depth;
  });
}

CAULK_CUDA_API CUresult cuCtxSynchronize() {
  return on_current([](Device& device) {
    device.synchronize();
    Machine::get().note_synchronized();
  });
}

CAULK_CUDA_API CUresult cuThreadExchangeStreamCaptureMode(CUstreamCaptureMode* mode) {
  *mode = static_cast<CUstreamCaptureMode>(
      gpu(0).exchange_capture_mode(static_cast<CaptureMode>(*mode)));
  return CUDA_SUCCESS;
}

CAULK_CUDA_API CUresult cuMemGetInfo(size_t* free, size_t* total) {
  return on_current([&](Device& device) {
    const MemoryInfo info = Machine::get().memory_of(device);
    *free = info.free;
    *total = info.total;
  });
}

CAULK_CUDA_API CUresult cuMemAlloc(CUdeviceptr* address, size_t size) {
  return on_current(
      [&](Device& device) { *address = raw(or_out_of_memory(device.allocate_segment(size))); });
}

CAULK_CUDA_API CUresult cuMemFree(CUdeviceptr address) {
  if (ManagedMemory::get().free(Address{address})) return CUDA_SUCCESS;
  return on_current([&](Device& device) { device.free_segment(Address{address}); });
}

// Only single words have values.
CAULK_CUDA_API CUresult cuMemcpyHtoD(CUdeviceptr to, const void* from, size_t size) {
  return on_current([&](Device& device) {
    std::uint64_t word = 0;
    if (size != sizeof word) refuse(kNotSupported);
    std::memcpy(&word, from, size);
    device.write_word(Address{to}, word);
  });
}

CAULK_CUDA_API CUresult cuMemcpyDtoH(void* to, CUdeviceptr from, size_t size) {
  return on_current([&](Device& device) {
    std::uint64_t word = device.read_word(Address{from});
    if (size != sizeof word) refuse(kNotSupported);
    const std::size_t on_host = gpu(device.ordinal()).bytes_on_host(Address{from}, size);
    if (on_host > 0 && Machine::fault() == (on_host < size ? "seam" : "host_copy")) word = 0;
    std::memcpy(to, &word, size);
  });
}

CAULK_CUDA_API CUresult cuMemGetAllocationGranularity(size_t* granularity,
                                                      const CUmemAllocationProp*,
                                                      CUmemAllocationGranularity_flags) {
  return on_any([&](Device& device) { *granularity = device.page_granularity().value_or(0); });
}

CAULK_CUDA_API CUresult cuMemAddressReserve(CUdeviceptr* address, size_t size, size_t, CUdeviceptr,
                                            unsigned long long) {
  return on_any([&](Device& device) { *address = raw(device.reserve_addresses(size)); });
}

CAULK_CUDA_API CUresult cuMemAddressFree(CUdeviceptr address, size_t size) {
  return on_any([&](Device& device) { device.free_addresses(Address{address}, size); });
}

static CUmemGenericAllocationHandle create_on_host(Device& device, size_t size,
                                                   const CUmemAllocationProp& properties) {
  const bool is_by_node = properties.location.type == CU_MEM_LOCATION_TYPE_HOST_NUMA;
  const std::string_view support = Machine::host_pages();
  if (support == "absent" || support == "refused" || (support == "refused_by_node" && is_by_node))
    refuse(kNotSupported);
  if (support == "node_is_full" && is_by_node) refuse(DriverError::kOutOfMemoryResult);
  if (properties.allocFlags.gpuDirectRDMACapable != 0 ||
      (is_by_node && properties.location.id != Machine::kNearestNode))
    refuse(kInvalidValue);
  const PageHandle page = or_out_of_memory(device.create_host_page(size));
  Pages::get().note_made(page, /*is_for_rdma=*/false);
  return static_cast<CUmemGenericAllocationHandle>(page);
}

CAULK_CUDA_API CUresult cuMemCreate(CUmemGenericAllocationHandle* handle, size_t size,
                                    const CUmemAllocationProp* properties, unsigned long long) {
  return on_any([&](Device& device) {
    if (properties->location.type != CU_MEM_LOCATION_TYPE_DEVICE) {
      *handle = create_on_host(device, size, *properties);
      return;
    }
    if (properties->location.id != device.ordinal()) refuse(kInvalidDevice);
    const bool is_for_rdma = properties->allocFlags.gpuDirectRDMACapable != 0;
    if (is_for_rdma && Machine::rdma() != "works" && Machine::rdma() != "inaccessible")
      refuse(kInvalidDevice);
    const PageHandle page = or_out_of_memory(device.create_page(size));
    Pages::get().note_made(page, is_for_rdma);
    *handle = static_cast<CUmemGenericAllocationHandle>(page);
  });
}

CAULK_CUDA_API CUresult cuMemRelease(CUmemGenericAllocationHandle handle) {
  return on_any([&](Device& device) { device.release_page(PageHandle{handle}); });
}

CAULK_CUDA_API CUresult cuMemMap(CUdeviceptr address, size_t size, size_t offset,
                                 CUmemGenericAllocationHandle handle, unsigned long long) {
  return on_any([&](Device& device) {
    if (offset != 0) refuse(kNotSupported);
    device.map(Address{address}, size, PageHandle{handle});
    Pages::get().note_mapped(PageHandle{handle}, Address{address});
  });
}

CAULK_CUDA_API CUresult cuMemSetAccess(CUdeviceptr address, size_t size,
                                       const CUmemAccessDesc* access, size_t count) {
  return on_any([&](Device& device) {
    if (access->location.id != device.ordinal() && !Machine::has_peer_access())
      refuse(kInvalidDevice);
    const std::optional<Pages::Facts> page = Pages::get().at(Address{address});
    if (Machine::rdma() == "inaccessible" && page && page->is_for_rdma) refuse(CUDA_ERROR_UNKNOWN);
    if (Machine::fault() == "residency" &&
        gpu(device.ordinal()).report().used > Machine::get().card().capacity / 2)
      refuse(kNotReady);
    for (size_t i = 0; i < count; ++i)
      device.set_access(Address{address}, size, gpu(access[i].location.id).ordinal());
  });
}

CAULK_CUDA_API CUresult cuMemUnmap(CUdeviceptr address, size_t size) {
  return on_any([&](Device& device) {
    device.unmap(Address{address}, size);
    Machine::get().note_unmap();
  });
}

CAULK_CUDA_API CUresult cuEventCreate(CUevent* event, unsigned) {
  return on_current([&](Device& device) {
    *event = EventHandle{device.ordinal(), device.create_event()}.as<CUevent>();
  });
}

CAULK_CUDA_API CUresult cuEventDestroy(CUevent event) {
  return driver_call([&] {
    in_context(EventHandle::from(event).device,
               [&](Device& device) { device.destroy_event(event_of(event)); });
  });
}

CAULK_CUDA_API CUresult cuEventRecord(CUevent event, CUstream stream) {
  return on_current([&](const Device& current) {
    // An event and the stream that it is recorded on must belong to one context.
    const int owner = EventHandle::from(event).device;
    if (Machine::get().device_of(stream, current.ordinal()) != owner)
      refuse(CUDA_ERROR_INVALID_HANDLE);
    in_context(owner, [&](Device& device) { device.record_event(event_of(event), stream); });
  });
}

CAULK_CUDA_API CUresult cuCtxRecordEvent(CUcontext context, CUevent event) {
  return on_current([&](Device& device) {
    if (context != context_of(device.ordinal())) refuse(kInvalidContext);
    device.record_all(event_of(event));
  });
}

CAULK_CUDA_API CUresult cuStreamCreate(CUstream* stream, unsigned) {
  return on_current([&](const Device& device) {
    *stream = Machine::get().create_stream(device.ordinal()).native();
  });
}

CAULK_CUDA_API CUresult cuStreamDestroy(CUstream stream) {
  return driver_call([&] { Machine::get().destroy_stream(stream); });
}

CAULK_CUDA_API CUresult cuStreamGetCtx(CUstream stream, CUcontext* context) {
  return driver_call(
      [&] { *context = context_of(Machine::get().device_of(stream, device_of_this_thread())); });
}

CAULK_CUDA_API CUresult cuEventQuery(CUevent event) {
  return on_current([&](Device& device) {
    if (!device.is_finished(event_of(event))) refuse(kNotReady);
  });
}

CAULK_CUDA_API CUresult cuEventSynchronize(CUevent event) {
  return on_current([&](Device& device) { device.synchronize_event(event_of(event)); });
}

CAULK_CUDA_API CUresult cuStreamWaitEvent(CUstream stream, CUevent event, unsigned) {
  return on_current([&](Device& device) { device.order_after(stream, event_of(event)); });
}

CAULK_CUDA_API CUresult cuStreamSynchronize(CUstream stream) {
  return on_current([&](Device& device) { device.synchronize_stream(stream); });
}

CAULK_CUDA_API CUresult cuStreamIsCapturing(CUstream stream, CUstreamCaptureStatus* status) {
  return on_current([&](Device& device) {
    *status = device.is_capturing(stream) ? CU_STREAM_CAPTURE_STATUS_ACTIVE
                                          : CU_STREAM_CAPTURE_STATUS_NONE;
  });
}

// As on a real driver, a missing symbol is a success with a null result.
CAULK_CUDA_API CUresult cuGetProcAddress(const char* symbol, void** function, int, cuuint64_t,
                                         CUdriverProcAddressQueryResult* status) {
  *function = find_driver_function(symbol);
  if (status != nullptr)
    *status = *function ? CU_GET_PROC_ADDRESS_SUCCESS : CU_GET_PROC_ADDRESS_SYMBOL_NOT_FOUND;
  return CUDA_SUCCESS;
}

void* find_driver_function(std::string_view name) {
  Dl_info self{};
  dladdr(reinterpret_cast<void*>(&cuInit), &self);
  void* const library = dlopen(self.dli_fname, RTLD_NOW | RTLD_NOLOAD);
  void* const newer = dlsym(library, (std::string(name) + "_v2").c_str());
  return newer != nullptr ? newer : dlsym(library, std::string(name).c_str());
}

}  // namespace caulk::simulated_gpu
// NOLINTEND(readability-*)
