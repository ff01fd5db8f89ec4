// The Device interface over the CUDA driver. It translates, and holds no policy.
#include <algorithm>
#include <atomic>
#include <map>
#include <mutex>
#include <vector>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_cat.h"
#include "allocator/base/host_memory.hpp"
#include "allocator/device/cuda/cuda_driver.hpp"
#include "caulk/device.hpp"
#include "caulk/error.hpp"

#define CAULK_CALL(name, ...) driver_.check(driver_.name(__VA_ARGS__), #name)

namespace caulk {
namespace {

CUevent native(Event event) { return reinterpret_cast<CUevent>(event); }

// The bytes of host memory in the pages of all GPUs.
std::atomic<std::size_t> all_host_pages{0};

class CudaDevice final : public Device {
 public:
  explicit CudaDevice(int ordinal) : driver_(cuda::Driver::get()), ordinal_(ordinal) {
    CAULK_CALL(cuDeviceGet, &device_, ordinal);
    CAULK_CALL(cuDevicePrimaryCtxRetain, &context_, device_);
  }

  ~CudaDevice() override { driver_.cuDevicePrimaryCtxRelease(device_); }

  int ordinal() const override { return ordinal_; }

  bool can_record_all() const override { return driver_.cuCtxRecordEvent != nullptr; }

  StreamOwner owner_of(Stream stream) override {
    if (stream.is_legacy() || stream == Stream::per_thread()) return StreamOwner::kThisContext;
    CUcontext its = nullptr;
    // The call may need a current context, which nearly every thread has already.
    const auto ask = [&] { return driver_.cuStreamGetCtx(stream.native(), &its); };
    if (ask() != CUDA_SUCCESS) in_context(context_, ask);
    if (its == context_) return StreamOwner::kThisContext;
    CUdevice gpu = device_;
    in_context(its, [&] { driver_.cuCtxGetDevice(&gpu); });
    return gpu == device_ ? StreamOwner::kAnotherContext : StreamOwner::kAnotherGpu;
  }

  void push_context() override { CAULK_CALL(cuCtxPushCurrent, context_); }

  void pop_context() noexcept override {
    CUcontext popped = nullptr;
    driver_.cuCtxPopCurrent(&popped);
  }

  CaptureMode exchange_capture_mode(CaptureMode mode) noexcept override {
    auto exchanged = static_cast<CUstreamCaptureMode>(mode);
    driver_.cuThreadExchangeStreamCaptureMode(&exchanged);
    return static_cast<CaptureMode>(exchanged);
  }

  MemoryInfo memory_info() override {
    MemoryInfo info;
    CAULK_CALL(cuMemGetInfo, &info.free, &info.total);
    return info;
  }

  std::optional<Address> allocate_segment(std::size_t size) override {
    CUdeviceptr address = 0;
    const CUresult result = driver_.cuMemAlloc(&address, size);
    if (result == CUDA_ERROR_OUT_OF_MEMORY) return std::nullopt;
    driver_.check(result, "cuMemAlloc");
    return Address{address};
  }

  void free_segment(Address address) override { CAULK_CALL(cuMemFree, raw(address)); }

  std::optional<std::size_t> page_granularity() override {
    if (!has(CU_DEVICE_ATTRIBUTE_VIRTUAL_MEMORY_MANAGEMENT_SUPPORTED)) return std::nullopt;
    granularity_ = granularity_of(page_properties());
    asks_for_rdma_ = allows_rdma_pages();
    return granularity_;
  }

  Address reserve_addresses(std::size_t size) override {
    CUdeviceptr address = 0;
    CAULK_CALL(cuMemAddressReserve, &address, size, granularity_, 0, 0);
    return Address{address};
  }

  void free_addresses(Address address, std::size_t size) override {
    CAULK_CALL(cuMemAddressFree, raw(address), size);
  }

  std::optional<PageHandle> create_page(std::size_t size) override {
    return create(size, page_properties());
  }

  // Containers often forbid the calls that choose a NUMA node, so each kind of page is tried.
  std::optional<std::size_t> host_page_granularity() override {
    // An integrated GPU has the host's memory already.
    if (has(CU_DEVICE_ATTRIBUTE_INTEGRATED)) return std::nullopt;
    std::vector<int> nodes;
    if (attribute_or(CU_DEVICE_ATTRIBUTE_HOST_NUMA_VIRTUAL_MEMORY_MANAGEMENT_SUPPORTED, 0) != 0) {
      // A node may have no memory at all, and some drivers crash if they are asked for it.
      const int nearest = std::max(attribute_or(CU_DEVICE_ATTRIBUTE_HOST_NUMA_ID, 0), 0);
      if (node_has_memory(nearest)) nodes.push_back(nearest);
    }
    if (attribute_or(CU_DEVICE_ATTRIBUTE_HOST_VIRTUAL_MEMORY_MANAGEMENT_SUPPORTED, 0) != 0)
      nodes.push_back(kAnyNode);

    const std::lock_guard lock(host_mutex_);
    host_nodes_.clear();
    std::optional<std::size_t> granularity;
    for (const int node : nodes) {
      try {
        granularity =
            std::max(granularity.value_or(0), granularity_by_trial(host_properties(node)));
        host_nodes_.push_back(node);
      } catch (const DriverError&) {
        if (node == nodes.back() && host_nodes_.empty()) throw;
      }
    }
    return granularity;
  }

  // The driver keeps strictly to a node, so when the nearest is full, any other is asked for.
  std::optional<PageHandle> create_host_page(std::size_t size) override {
    const std::lock_guard lock(host_mutex_);
    if (size > spare_host_memory(all_host_pages)) return std::nullopt;
    for (const int node : host_nodes_) {
      if (const std::optional<PageHandle> page = create(size, host_properties(node))) {
        host_pages_[*page] = size;
        all_host_pages += size;
        return page;
      }
    }
    return std::nullopt;
  }

  void release_page(PageHandle page) override {
    CAULK_CALL(cuMemRelease, static_cast<CUmemGenericAllocationHandle>(page));
    const std::lock_guard lock(host_mutex_);
    if (const auto on_host = host_pages_.extract(page)) all_host_pages -= on_host.mapped();
  }

  void map(Address address, std::size_t size, PageHandle page) override {
    CAULK_CALL(cuMemMap, raw(address), size, 0, static_cast<CUmemGenericAllocationHandle>(page), 0);
  }

  void set_access(Address address, std::size_t size, int accessor) override {
    CUmemAccessDesc access{};
    access.location.type = CU_MEM_LOCATION_TYPE_DEVICE;
    access.location.id = accessor;
    access.flags = CU_MEM_ACCESS_FLAGS_PROT_READWRITE;
    const CUresult result = driver_.cuMemSetAccess(raw(address), size, &access, 1);
    // Under WSL2, that is Windows' word for having no room to make the pages resident.
    const bool is_short = result == CUDA_ERROR_NOT_READY;
    driver_.check(is_short ? CUDA_ERROR_OUT_OF_MEMORY : result, "cuMemSetAccess");
  }

  void unmap(Address address, std::size_t size) override {
    CAULK_CALL(cuMemUnmap, raw(address), size);
  }

  void write_word(Address address, std::uint64_t value) override {
    CAULK_CALL(cuMemcpyHtoD, raw(address), &value, sizeof value);
  }

  std::uint64_t read_word(Address address) override {
    std::uint64_t value = 0;
    CAULK_CALL(cuMemcpyDtoH, &value, raw(address), sizeof value);
    return value;
  }

  Event create_event() override {
    CUevent event = nullptr;
    CAULK_CALL(cuEventCreate, &event, CU_EVENT_DISABLE_TIMING);
    return Event{reinterpret_cast<std::uintptr_t>(event)};
  }

  void destroy_event(Event event) override { CAULK_CALL(cuEventDestroy, native(event)); }

  void record_event(Event event, Stream stream) override {
    const CUresult result = driver_.cuEventRecord(native(event), stream.native());
    if (result == CUDA_ERROR_INVALID_HANDLE) return record_across_contexts(event, stream);
    driver_.check(result, "cuEventRecord");
  }

  bool is_finished(Event event) override {
    const CUresult result = driver_.cuEventQuery(native(event));
    if (result == CUDA_ERROR_NOT_READY) return false;
    driver_.check(result, "cuEventQuery");
    return true;
  }

  void order_after(Stream stream, Event event) override {
    CAULK_CALL(cuStreamWaitEvent, stream.native(), native(event), 0);
  }

  void synchronize_event(Event event) override { CAULK_CALL(cuEventSynchronize, native(event)); }

  void synchronize_stream(Stream stream) override {
    CAULK_CALL(cuStreamSynchronize, stream.native());
  }

  void synchronize() override { driver_.check(driver_.cuCtxSynchronize(), "cuCtxSynchronize"); }

  bool is_capturing(Stream stream) override {
    CUstreamCaptureStatus status = CU_STREAM_CAPTURE_STATUS_NONE;
    const CUresult result = driver_.cuStreamIsCapturing(stream.native(), &status);
    // The legacy stream's answer while a blocking stream captures.
    if (result == CUDA_ERROR_STREAM_CAPTURE_IMPLICIT) return true;
    driver_.check(result, "cuStreamIsCapturing");
    return status != CU_STREAM_CAPTURE_STATUS_NONE;
  }

  void record_all(Event event) override { CAULK_CALL(cuCtxRecordEvent, context_, native(event)); }

  bool can_be_accessed_by(int peer) override {
    CUdevice other = 0;
    int can = 0;
    CAULK_CALL(cuDeviceGet, &other, peer);
    CAULK_CALL(cuDeviceCanAccessPeer, &can, other, device_);
    return can != 0;
  }

 private:
  static constexpr int kAnyNode = -1;

  // For a query that must not throw. It runs even if the context cannot be made current.
  template <typename Query>
  void in_context(CUcontext context, Query query) {
    const bool is_pushed = context != nullptr && driver_.cuCtxPushCurrent(context) == CUDA_SUCCESS;
    query();
    if (is_pushed) pop_context();
  }

  std::optional<PageHandle> create(std::size_t size, const CUmemAllocationProp& properties) const {
    CUmemGenericAllocationHandle handle = 0;
    const CUresult result = driver_.cuMemCreate(&handle, size, &properties, 0);
    if (result == CUDA_ERROR_OUT_OF_MEMORY) return std::nullopt;
    driver_.check(result, "cuMemCreate");
    return PageHandle{handle};
  }

  std::size_t granularity_of(const CUmemAllocationProp& properties) const {
    std::size_t granularity = 0;
    CAULK_CALL(cuMemGetAllocationGranularity, &granularity, &properties,
               CU_MEM_ALLOC_GRANULARITY_MINIMUM);
    return granularity;
  }

  std::size_t granularity_by_trial(const CUmemAllocationProp& properties) const {
    const std::size_t granularity = granularity_of(properties);
    if (const std::optional<PageHandle> trial = create(granularity, properties))
      CAULK_CALL(cuMemRelease, static_cast<CUmemGenericAllocationHandle>(*trial));
    return granularity;
  }

  static CUmemAllocationProp host_properties(int node) {
    CUmemAllocationProp properties{};
    properties.type = CU_MEM_ALLOCATION_TYPE_PINNED;
    properties.location.type =
        node == kAnyNode ? CU_MEM_LOCATION_TYPE_HOST : CU_MEM_LOCATION_TYPE_HOST_NUMA;
    properties.location.id = std::max(node, 0);
    return properties;
  }

  // For one that an older driver does not know.
  int attribute_or(CUdevice_attribute attribute, int otherwise) const {
    int value = 0;
    return driver_.cuDeviceGetAttribute(&value, attribute, device_) == CUDA_SUCCESS ? value
                                                                                    : otherwise;
  }

  // A block may be used on another GPU's stream, where only that GPU's events can be recorded.
  // A stream of ours waits for one of those, and takes our event.
  void record_across_contexts(Event event, Stream stream) {
    CUcontext theirs = nullptr;
    CUevent mark = nullptr;
    CAULK_CALL(cuStreamGetCtx, stream.native(), &theirs);
    {
      CAULK_CALL(cuCtxPushCurrent, theirs);
      const absl::Cleanup pop = [&] { pop_context(); };
      CAULK_CALL(cuEventCreate, &mark, CU_EVENT_DISABLE_TIMING);
    }
    const absl::Cleanup destroy_mark = [&] { driver_.cuEventDestroy(mark); };
    CAULK_CALL(cuEventRecord, mark, stream.native());

    // A stream and an event outlive their destruction until their work is done.
    CUstream relay = nullptr;
    CAULK_CALL(cuStreamCreate, &relay, CU_STREAM_NON_BLOCKING);
    const absl::Cleanup destroy_relay = [&] { driver_.cuStreamDestroy(relay); };
    CAULK_CALL(cuStreamWaitEvent, relay, mark, 0);
    CAULK_CALL(cuEventRecord, native(event), relay);
  }

  bool has(CUdevice_attribute attribute) const {
    int value = 0;
    CAULK_CALL(cuDeviceGetAttribute, &value, attribute, device_);
    return value != 0;
  }

  // A network card can register only pages that were made for it. Some systems advertise those and
  // then refuse them, WSL2 as late as when access is granted. So one is tried, all the way.
  bool allows_rdma_pages() {
    if (!has(CU_DEVICE_ATTRIBUTE_GPU_DIRECT_RDMA_WITH_CUDA_VMM_SUPPORTED)) return false;
    CUmemAllocationProp properties = page_properties();
    properties.allocFlags.gpuDirectRDMACapable = 1;
    const std::size_t size = granularity_;
    try {
      const std::optional<PageHandle> page = create(size, properties);
      if (!page) return false;
      const absl::Cleanup release = [&] {
        driver_.cuMemRelease(static_cast<CUmemGenericAllocationHandle>(*page));
      };
      const Address address = reserve_addresses(size);
      const absl::Cleanup unreserve = [&] { driver_.cuMemAddressFree(raw(address), size); };
      map(address, size, *page);
      const absl::Cleanup unmap_page = [&] { driver_.cuMemUnmap(raw(address), size); };
      set_access(address, size, ordinal_);
      return true;
    } catch (const DriverError&) {
      return false;
    }
  }

  CUmemAllocationProp page_properties() const {
    CUmemAllocationProp properties{};
    properties.type = CU_MEM_ALLOCATION_TYPE_PINNED;
    properties.location.type = CU_MEM_LOCATION_TYPE_DEVICE;
    properties.location.id = ordinal_;
    properties.allocFlags.gpuDirectRDMACapable = asks_for_rdma_ ? 1 : 0;
    return properties;
  }

  const cuda::Driver& driver_;
  const int ordinal_;
  CUdevice device_ = 0;
  CUcontext context_ = nullptr;
  std::atomic<bool> asks_for_rdma_{false};
  std::atomic<std::size_t> granularity_{0};
  std::mutex host_mutex_;
  // Where host pages can be had, the nearest first.
  std::vector<int> host_nodes_;
  std::map<PageHandle, std::size_t> host_pages_;
};

}  // namespace

int cuda_device_count() {
  const cuda::Driver& driver = cuda::Driver::get();
  int count = 0;
  driver.check(driver.cuDeviceGetCount(&count), "cuDeviceGetCount");
  return count;
}

std::shared_ptr<Device> open_cuda_device(int ordinal) {
  const int count = cuda_device_count();
  if (ordinal < 0 || ordinal >= count) {
    throw Error(ErrorCode::kInvalidArgument,
                absl::StrCat("there is no GPU ", ordinal, ": this process sees ", count));
  }
  return std::make_shared<CudaDevice>(ordinal);
}

}  // namespace caulk
