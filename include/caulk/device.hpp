// The boundary to the driver. The allocator reaches a GPU, real or simulated, only through this.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>

#include "caulk/export.h"
#include "caulk/types.hpp"

namespace caulk {

enum class Event : std::uintptr_t {};

/// Physical memory with no address of its own.
enum class PageHandle : std::uint64_t {};

/// Which captures forbid the calling thread's unsafe calls. The values are CUDA's.
enum class CaptureMode { kGlobal = 0, kThreadLocal = 1, kRelaxed = 2 };

enum class StreamOwner {
  /// `synchronize` and `record_all` are sure to cover only these.
  kThisContext,
  /// A green context, or one that the program made, on the same GPU.
  kAnotherContext,
  kAnotherGpu,
};

struct MemoryInfo {
  std::size_t free = 0;
  std::size_t total = 0;
};

/// One GPU. Calls are thread-safe, and those below `exchange_capture_mode` need a `DeviceScope`.
/// Any call may throw `DriverError`. A full card is routine, so it gives `nullopt` instead.
class CAULK_API Device {
 public:
  Device() = default;
  Device(const Device&) = delete;
  Device& operator=(const Device&) = delete;
  virtual ~Device() = default;

  virtual int ordinal() const = 0;
  /// Whether `record_all` can be used, as with a driver for CUDA 12.5 or later.
  virtual bool can_record_all() const = 0;
  /// If not, `is_capturing` is always false, and need not be asked of every stream.
  virtual bool can_capture() const { return true; }
  /// It does not fail for a stream that exists.
  virtual StreamOwner owner_of(Stream stream) = 0;

  virtual void push_context() = 0;
  virtual void pop_context() noexcept = 0;
  /// Sets the calling thread's mode and returns the one it had.
  virtual CaptureMode exchange_capture_mode(CaptureMode mode) noexcept = 0;

  virtual MemoryInfo memory_info() = 0;
  virtual std::optional<Address> allocate_segment(std::size_t size) = 0;
  /// The work that used the segment must be proven finished.
  virtual void free_segment(Address address) = 0;

  /// What page sizes must be a multiple of; `nullopt` where there is no virtual memory.
  virtual std::optional<std::size_t> page_granularity() = 0;
  virtual Address reserve_addresses(std::size_t size) = 0;
  virtual void free_addresses(Address address, std::size_t size) = 0;
  virtual std::optional<PageHandle> create_page(std::size_t size) = 0;
  virtual void release_page(PageHandle page) = 0;
  /// Maps the whole page. It may be mapped elsewhere too. Grants no access.
  virtual void map(Address address, std::size_t size, PageHandle page) = 0;
  /// Lets the device numbered `accessor` read and write a fully mapped range.
  virtual void set_access(Address address, std::size_t size, int accessor) = 0;
  /// Whole mappings only. The work that used these addresses must be proven finished.
  virtual void unmap(Address address, std::size_t size) = 0;
  /// Blocking copies of one word, to prove that mappings work.
  virtual void write_word(Address address, std::uint64_t value) = 0;
  virtual std::uint64_t read_word(Address address) = 0;

  virtual Event create_event() = 0;
  virtual void destroy_event(Event event) = 0;
  virtual void record_event(Event event, Stream stream) = 0;
  virtual bool is_finished(Event event) = 0;
  /// Makes later work on `stream` wait for `event`. The host does not wait.
  virtual void order_after(Stream stream, Event event) = 0;
  virtual void synchronize_event(Event event) = 0;
  virtual void synchronize_stream(Stream stream) = 0;
  virtual void synchronize() = 0;
  /// Whether an event recorded on `stream` now would join or break a graph capture.
  virtual bool is_capturing(Stream stream) = 0;
  /// Records an event after the work of every stream, even destroyed ones. It breaks any capture.
  virtual void record_all(Event event) = 0;

  /// Whether `set_access` can open this device's pages to the device numbered `peer`.
  virtual bool can_be_accessed_by(int peer) = 0;

  /// What the sizes of pages in the host's memory must be a multiple of; `nullopt` where the GPU
  /// cannot map any. Call it before `create_host_page`.
  virtual std::optional<std::size_t> host_page_granularity() = 0;
  /// It is mapped and released as any other page is. `nullopt` if the host is short of memory.
  virtual std::optional<PageHandle> create_host_page(std::size_t size) = 0;
};

/// Makes a device's context current and lifts the capture ban, then puts both back.
class DeviceScope {
 public:
  explicit DeviceScope(Device& device) : device_(device) {
    device_.push_context();
    outer_mode_ = device_.exchange_capture_mode(CaptureMode::kRelaxed);
  }
  DeviceScope(const DeviceScope&) = delete;
  DeviceScope& operator=(const DeviceScope&) = delete;
  ~DeviceScope() {
    device_.exchange_capture_mode(outer_mode_);
    device_.pop_context();
  }

 private:
  Device& device_;
  CaptureMode outer_mode_ = CaptureMode::kGlobal;
};

/// Loads the CUDA driver on first use. Throws `DriverError` where there is none.
CAULK_API int cuda_device_count();

/// Retains the primary context of this GPU, and of no other, for the device's lifetime.
CAULK_API std::shared_ptr<Device> open_cuda_device(int ordinal);

}  // namespace caulk
