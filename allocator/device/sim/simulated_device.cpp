// Joins the parts of the simulation behind one lock, and counts, prices and fails calls.
#include "caulk/simulated_device.hpp"

#include <deque>
#include <type_traits>
#include <utility>

#include "allocator/base/check.hpp"
#include "allocator/base/guarded.hpp"
#include "allocator/device/prices.hpp"
#include "allocator/device/sim/block_watch.hpp"
#include "allocator/device/sim/captures.hpp"
#include "allocator/device/sim/memory.hpp"
#include "allocator/device/sim/rules.hpp"
#include "allocator/device/sim/timeline.hpp"

namespace caulk::sim {
namespace {

// What the driver keeps for each thread. It needs no destructor, so it works during exit too.
struct ThreadState {
  std::array<const Device*, 16> contexts{};
  std::size_t depth = 0;
  CaptureMode capture_mode = CaptureMode::kGlobal;

  const Device* current() const { return depth == 0 ? nullptr : contexts.at(depth - 1); }
};
thread_local ThreadState this_thread;

struct Injection {
  std::uint64_t skip = 0;
  InjectedError error = InjectedError::kUnknown;
};

struct Gpu {
  Gpu(const SimulatedDeviceConfig& settings, Timeline::Shared& shared, std::deque<Gpu>& all)
      : config(settings),
        gpus(all),
        timeline(shared, static_cast<int>(all.size()), config.lag, rules) {}

  Gpu& owner_of(StreamId stream) {
    return gpus.at(static_cast<std::size_t>(timeline.gpu_of(stream)));
  }

  void count(DriverCall call, std::size_t units) {
    calls.at(static_cast<std::size_t>(call)) += units;
    total_us += units * price_of(call);
  }

  void cover(DriverCall call, std::size_t size) {
    bytes.at(static_cast<std::size_t>(call)) += size;
  }

  void charge_by_size(std::uint64_t per_mebibyte, std::size_t size) {
    total_us += per_mebibyte * (size / kMiB);
  }

  void fail_if_injected(DriverCall call) {
    std::optional<Injection>& injection = failures.at(static_cast<std::size_t>(call));
    if (!injection || injection->skip-- > 0) return;
    const auto result = static_cast<int>(injection->error);
    injection.reset();
    throw DriverError(result, std::string(name_of(call)) + " failed: injected failure");
  }

  void require_virtual_memory() {
    rules.require(config.has_virtual_memory, "the device has no virtual memory",
                  Result::kNotSupported);
  }

  StreamId uncaptured(Stream stream, const char* rule) {
    const StreamId id = timeline.find(stream);
    owner_of(id).captures.forbid_on(id, rule);
    return id;
  }

  const SimulatedDeviceConfig config;
  std::deque<Gpu>& gpus;
  Rules rules;
  Timeline timeline;
  Captures captures{rules};
  Memory memory{config, rules, timeline};
  BlockWatch watch{config.ordinal, rules, timeline, memory};
  std::array<std::uint64_t, kDriverCallKinds> calls{};
  std::array<std::uint64_t, kDriverCallKinds> bytes{};
  std::array<std::optional<Injection>, kDriverCallKinds> failures{};
  std::uint64_t total_us = 0;
  std::uint64_t host_waits = 0;
};

// One lock guards all the GPUs that `add_gpu` has joined, since their streams wait for each other.
struct GpuGroup {
  Timeline::Shared timeline;
  std::deque<Gpu> gpus;
};

// One GPU, behind its machine's lock.
class GuardedGpu {
 public:
  GuardedGpu(std::shared_ptr<Guarded<GpuGroup>> group, const SimulatedDeviceConfig& config)
      : group_(std::move(group)), gpu_(group_->change([&](GpuGroup& each) {
          return &each.gpus.emplace_back(config, each.timeline, each.gpus);
        })) {}

  const std::shared_ptr<Guarded<GpuGroup>>& group() const { return group_; }

  template <typename Body>
  auto use(Body body) const {
    return group_->use([&](GpuGroup&) { return body(*gpu_); });
  }

  template <typename Body>
  auto change(Body body) const {
    return group_->change([&](GpuGroup&) { return body(*gpu_); });
  }

 private:
  const std::shared_ptr<Guarded<GpuGroup>> group_;
  Gpu* const gpu_;
};

// A call counts once, but one that finds the card full does not count, and one over a range counts
// for each page.
enum class PageCount : std::size_t {};
std::size_t units_of(PageCount pages) { return static_cast<std::size_t>(pages); }
std::size_t units_of(const std::optional<Address>& segment) { return segment ? 1 : 0; }
std::size_t units_of(const std::optional<PageHandle>& page) { return page ? 1 : 0; }
template <typename Other>
std::size_t units_of(const Other& /*result*/) {
  return 1;
}

class Simulation final : public SimulatedDevice {
  // One driver call. It needs the context, may fail by injection, and is counted unless it throws.
  template <typename Body>
  auto call(DriverCall kind, Body body) {
    return gpu_.change([&](Gpu& gpu) {
      gpu.rules.require(this_thread.current() == this,
                        "a call was made without the device's context", Result::kInvalidContext);
      gpu.fail_if_injected(kind);
      if constexpr (std::is_void_v<decltype(body(gpu))>) {
        body(gpu);
        gpu.count(kind, 1);
      } else {
        const auto result = body(gpu);
        gpu.count(kind, units_of(result));
        return result;
      }
    });
  }

  const SimulatedDeviceConfig config_;
  const GuardedGpu gpu_;

 public:
  Simulation(std::shared_ptr<Guarded<GpuGroup>> group, const SimulatedDeviceConfig& config)
      : config_(config), gpu_(std::move(group), config) {}

  std::shared_ptr<SimulatedDevice> add_gpu(const SimulatedDeviceConfig& config) override {
    return std::make_shared<Simulation>(gpu_.group(), config);
  }

  int ordinal() const override { return config_.ordinal; }
  bool can_record_all() const override { return config_.can_record_all; }
  bool can_capture() const override { return config_.can_capture; }
  bool can_be_accessed_by(int /*peer*/) override { return config_.has_peer_access; }

  StreamOwner owner_of(Stream stream) override {
    return gpu_.change([&](Gpu& gpu) {
      const bool is_own = &gpu.owner_of(gpu.timeline.find(stream)) == &gpu;
      return is_own ? StreamOwner::kThisContext : StreamOwner::kAnotherGpu;
    });
  }

  void push_context() override {
    gpu_.use([&](Gpu& gpu) {
      gpu.fail_if_injected(DriverCall::kPushContext);
      this_thread.contexts.at(this_thread.depth) = this;
      ++this_thread.depth;
      gpu.count(DriverCall::kPushContext, 1);
    });
  }

  void pop_context() noexcept override {
    CAULK_CHECK(this_thread.current() == this);
    --this_thread.depth;
  }

  CaptureMode exchange_capture_mode(CaptureMode mode) noexcept override {
    return std::exchange(this_thread.capture_mode, mode);
  }

  MemoryInfo memory_info() override {
    return call(DriverCall::kMemoryInfo, [&](Gpu& gpu) { return gpu.memory.query(); });
  }

  MemoryInfo peek_memory() override {
    return gpu_.use([&](Gpu& gpu) { return gpu.memory.info(); });
  }

  std::optional<Address> allocate_segment(std::size_t size) override {
    return call(DriverCall::kAllocateSegment, [&](Gpu& gpu) {
      gpu.captures.forbid_unsafe_call(this_thread.capture_mode);
      return gpu.memory.allocate_segment(size);
    });
  }

  void free_segment(Address address) override {
    call(DriverCall::kFreeSegment, [&](Gpu& gpu) {
      gpu.captures.forbid_during_any("a segment was freed during a capture");
      gpu.memory.free_segment(address);
    });
  }

  std::optional<std::size_t> page_granularity() override {
    return call(DriverCall::kPageGranularity, [&](Gpu& gpu) {
      return gpu.config.has_virtual_memory ? std::optional(kGranularity) : std::nullopt;
    });
  }

  Address reserve_addresses(std::size_t size) override {
    return call(DriverCall::kReserveAddresses, [&](Gpu& gpu) {
      gpu.require_virtual_memory();
      if (size > gpu.config.largest_reservation)
        throw DriverError(DriverError::kOutOfMemoryResult, "the reservation is too large");
      return gpu.memory.reserve(size);
    });
  }

  void free_addresses(Address address, std::size_t size) override {
    call(DriverCall::kFreeAddresses, [&](Gpu& gpu) { gpu.memory.unreserve(address, size); });
  }

  std::optional<PageHandle> create_page(std::size_t size) override {
    return call(DriverCall::kCreatePage, [&](Gpu& gpu) {
      gpu.require_virtual_memory();
      gpu.captures.forbid_unsafe_call(this_thread.capture_mode);
      const std::optional<PageHandle> page = gpu.memory.create_page(size);
      if (page) gpu.cover(DriverCall::kCreatePage, size);
      return page;
    });
  }

  std::optional<std::size_t> host_page_granularity() override {
    return call(DriverCall::kPageGranularity, [&](Gpu& gpu) {
      const bool has_any = gpu.config.has_virtual_memory && gpu.config.host_capacity > 0;
      return has_any ? std::optional(kGranularity) : std::nullopt;
    });
  }

  std::optional<PageHandle> create_host_page(std::size_t size) override {
    return call(DriverCall::kCreateHostPage, [&](Gpu& gpu) {
      gpu.require_virtual_memory();
      gpu.captures.forbid_unsafe_call(this_thread.capture_mode);
      const std::optional<PageHandle> page = gpu.memory.create_host_page(size);
      if (page) gpu.cover(DriverCall::kCreateHostPage, size);
      if (page) gpu.charge_by_size(kCreatingOnHost, size);
      return page;
    });
  }

  void release_page(PageHandle page) override {
    call(DriverCall::kReleasePage, [&](Gpu& gpu) {
      const bool is_on_host = gpu.memory.is_on_host(page);
      const std::size_t size = gpu.memory.release_page(page);
      gpu.cover(DriverCall::kReleasePage, size);
      if (is_on_host) gpu.charge_by_size(kReleasingOnHost, size);
    });
  }

  void map(Address address, std::size_t size, PageHandle page) override {
    call(DriverCall::kMap, [&](Gpu& gpu) {
      gpu.memory.map(address, size, page);
      gpu.cover(DriverCall::kMap, size);
    });
  }

  void set_access(Address address, std::size_t size, int accessor) override {
    call(DriverCall::kSetAccess, [&](Gpu& gpu) {
      gpu.rules.require(gpu.config.has_peer_access || accessor == gpu.config.ordinal,
                        "pages were opened to a GPU that is no peer");
      const PageCount pages{gpu.memory.set_access(address, size, accessor)};
      gpu.cover(DriverCall::kSetAccess, size);
      gpu.charge_by_size(kOpeningOnHost, gpu.memory.bytes_on_host(address, size));
      return pages;
    });
  }

  void unmap(Address address, std::size_t size) override {
    call(DriverCall::kUnmap, [&](Gpu& gpu) {
      gpu.captures.forbid_during_any("a page was unmapped during a capture");
      const PageCount pages{gpu.memory.unmap(address, size)};
      gpu.cover(DriverCall::kUnmap, size);
      return pages;
    });
  }

  void write_word(Address address, std::uint64_t value) override {
    call(DriverCall::kCopyWord, [&](Gpu& gpu) { gpu.memory.word_at(address) = value; });
  }

  std::uint64_t read_word(Address address) override {
    return call(DriverCall::kCopyWord, [&](Gpu& gpu) { return gpu.memory.word_at(address); });
  }

  Event create_event() override {
    return call(DriverCall::kCreateEvent, [&](Gpu& gpu) { return gpu.timeline.create_event(); });
  }

  void destroy_event(Event event) override {
    call(DriverCall::kDestroyEvent, [&](Gpu& gpu) { gpu.timeline.destroy_event(event); });
  }

  void record_event(Event event, Stream stream) override {
    call(DriverCall::kRecordEvent, [&](Gpu& gpu) {
      gpu.timeline.record(event,
                          gpu.uncaptured(stream, "an event was recorded on a capturing stream"));
    });
  }

  bool is_finished(Event event) override {
    return call(DriverCall::kQueryEvent, [&](Gpu& gpu) {
      gpu.captures.forbid_unsafe_call(this_thread.capture_mode);
      return gpu.timeline.query(event);
    });
  }

  void order_after(Stream stream, Event event) override {
    call(DriverCall::kOrderAfter, [&](Gpu& gpu) {
      gpu.timeline.order_after(
          gpu.uncaptured(stream, "a capturing stream waited for an outside event"), event);
    });
  }

  void synchronize_event(Event event) override {
    call(DriverCall::kSynchronizeEvent, [&](Gpu& gpu) {
      gpu.captures.forbid_unsafe_call(this_thread.capture_mode);
      if (!gpu.timeline.query(event)) ++gpu.host_waits;
      gpu.timeline.finish(event);
    });
  }

  void synchronize_stream(Stream stream) override {
    call(DriverCall::kSynchronizeStream, [&](Gpu& gpu) {
      gpu.timeline.finish(gpu.uncaptured(stream, "a capturing stream was synchronised"));
      ++gpu.host_waits;
    });
  }

  void synchronize() override {
    call(DriverCall::kSynchronizeDevice, [&](Gpu& gpu) {
      gpu.captures.forbid_during_any("the device was synchronised during a capture");
      gpu.timeline.finish_all();
      ++gpu.host_waits;
    });
  }

  bool is_capturing(Stream stream) override {
    return call(DriverCall::kQueryCapture, [&](Gpu& gpu) {
      const StreamId id = gpu.timeline.find(stream);
      return gpu.owner_of(id).captures.includes(id);
    });
  }

  void record_all(Event event) override {
    call(DriverCall::kRecordEvent, [&](Gpu& gpu) {
      gpu.rules.require(gpu.config.can_record_all, "the driver is too old", Result::kNotSupported);
      gpu.captures.forbid_during_any("an event was recorded for all streams during a capture");
      gpu.timeline.record_all(event);
    });
  }

  void create_stream(Stream stream) override {
    gpu_.change([&](Gpu& gpu) { gpu.timeline.open(stream); });
  }

  void launch(Stream stream) override {
    gpu_.change([&](Gpu& gpu) {
      gpu.timeline.tick();
      gpu.timeline.launch(gpu.timeline.open(stream));
    });
  }

  void begin_block(Address address, std::size_t size, Stream stream) override {
    gpu_.change([&](Gpu& gpu) {
      gpu.timeline.tick();
      gpu.watch.begin(address, size, gpu.timeline.open(stream));
    });
  }

  void use_block(Address address, Stream stream) override {
    gpu_.change([&](Gpu& gpu) { gpu.watch.use(address, gpu.timeline.open(stream)); });
  }

  void end_block(Address address) override {
    gpu_.change([&](Gpu& gpu) {
      gpu.timeline.tick();
      gpu.watch.end(address);
    });
  }

  bool can_access(Address address, std::size_t size, int accessor) const override {
    return gpu_.use([&](Gpu& gpu) {
      bool open = true;
      const auto visit = [&](const Mapping& mapping, PhysicalAddress, std::size_t) {
        open = open && mapping.is_open_to(accessor);
      };
      return gpu.memory.for_each_piece(address, size, visit) && open;
    });
  }

  Extent mapping_at(Address address) const override {
    return gpu_.use([&](Gpu& gpu) {
      Extent found;
      gpu.memory.for_each_piece(address, 1,
                                [&](const Mapping& mapping, PhysicalAddress at, std::size_t) {
                                  found.begin = address - (at - mapping.physical);
                                  found.end = found.begin + mapping.size;
                                });
      return found;
    });
  }

  std::size_t bytes_on_host(Address address, std::size_t size) const override {
    return gpu_.use([&](Gpu& gpu) { return gpu.memory.bytes_on_host(address, size); });
  }

  void begin_capture(Stream stream, CaptureMode mode) override {
    gpu_.change([&](Gpu& gpu) { gpu.captures.begin(gpu.timeline.open(stream), mode); });
  }

  bool end_capture(Stream stream) override {
    return gpu_.change([&](Gpu& gpu) { return gpu.captures.end(gpu.timeline.open(stream)); });
  }

  void destroy_stream(Stream stream) override {
    gpu_.change([&](Gpu& gpu) {
      gpu.watch.forget_stream(gpu.timeline.open(stream));
      gpu.timeline.destroy(stream);
    });
  }

  void inject_failure(DriverCall call, std::uint64_t skip, InjectedError error) override {
    gpu_.change([&](Gpu& gpu) { gpu.failures.at(static_cast<std::size_t>(call)) = {skip, error}; });
  }

  void clear_injected_failures() override {
    gpu_.change([&](Gpu& gpu) { gpu.failures.fill(std::nullopt); });
  }

  void place_next_at(std::optional<Address> address) override {
    gpu_.change([&](Gpu& gpu) { gpu.memory.place_next_at(address); });
  }

  DeviceReport report() const override {
    return gpu_.use([&](Gpu& gpu) {
      DeviceReport report;
      gpu.memory.add_to(report);
      gpu.rules.add_to(report);
      report.events = gpu.timeline.event_count();
      report.host_waits = gpu.host_waits;
      report.calls = gpu.calls;
      report.bytes = gpu.bytes;
      // Pages created and never mapped would otherwise count as mapped once.
      report.growth_us = std::min(report.growth_us, gpu.total_us);
      report.churn_us = gpu.total_us - report.growth_us;
      return report;
    });
  }
};

}  // namespace
}  // namespace caulk::sim

namespace caulk {

std::shared_ptr<SimulatedDevice> SimulatedDevice::create(const SimulatedDeviceConfig& config) {
  return std::make_shared<sim::Simulation>(
      std::make_shared<Guarded<sim::GpuGroup>>("the simulated device"), config);
}

std::string_view name_of(DriverCall call) {
  return kPrices.at(static_cast<std::size_t>(call)).function;
}

std::uint64_t price_us(DriverCall call) { return price_of(call); }

}  // namespace caulk
