// Joins the parts of the simulation behind one lock, and counts, prices and fails calls.
#include "caulk/simulated_device.hpp"

#include <type_traits>
#include <utility>

#include "allocator/base/check.hpp"
#include "allocator/base/mutex.hpp"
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

class Simulation final : public SimulatedDevice {
 public:
  explicit Simulation(const SimulatedDeviceConfig& config) : config_(config) {}

  int ordinal() const override { return config_.ordinal; }

  void push_context() override {
    const Lock lock(mutex_);
    fail_if_injected(DriverCall::kPushContext);
    this_thread.contexts.at(this_thread.depth) = this;
    ++this_thread.depth;
    count(DriverCall::kPushContext);
  }

  void pop_context() noexcept override {
    CAULK_CHECK(this_thread.current() == this);
    --this_thread.depth;
  }

  CaptureMode exchange_capture_mode(CaptureMode mode) noexcept override {
    return std::exchange(this_thread.capture_mode, mode);
  }

  MemoryInfo memory_info() override {
    const Call call(*this, DriverCall::kMemoryInfo);
    return memory_.info();
  }

  std::optional<Address> allocate_segment(std::size_t size) override {
    Call call(*this, DriverCall::kAllocateSegment);
    captures_.forbid_unsafe_call(this_thread.capture_mode);
    return call.counted_if(memory_.allocate_segment(size));
  }

  void free_segment(Address address) override {
    const Call call(*this, DriverCall::kFreeSegment);
    captures_.forbid_during_any("a segment was freed during a capture");
    memory_.free_segment(address);
  }

  std::optional<std::size_t> page_granularity() override {
    const Call call(*this, DriverCall::kPageGranularity);
    return config_.has_virtual_memory ? std::optional(kGranularity) : std::nullopt;
  }

  Address reserve_addresses(std::size_t size) override {
    const Call call(*this, DriverCall::kReserveAddresses);
    require_virtual_memory();
    return memory_.reserve(size);
  }

  void free_addresses(Address address, std::size_t size) override {
    const Call call(*this, DriverCall::kFreeAddresses);
    memory_.unreserve(address, size);
  }

  std::optional<PageHandle> create_page(std::size_t size) override {
    Call call(*this, DriverCall::kCreatePage);
    require_virtual_memory();
    captures_.forbid_unsafe_call(this_thread.capture_mode);
    return call.counted_if(memory_.create_page(size));
  }

  void release_page(PageHandle page) override {
    const Call call(*this, DriverCall::kReleasePage);
    memory_.release_page(page);
  }

  void map(Address address, std::size_t size, PageHandle page) override {
    const Call call(*this, DriverCall::kMap);
    memory_.map(address, size, page);
  }

  void set_access(Address address, std::size_t size, int accessor) override {
    Call call(*this, DriverCall::kSetAccess);
    call.count_as(memory_.set_access(address, size, accessor));
  }

  void unmap(Address address, std::size_t size) override {
    Call call(*this, DriverCall::kUnmap);
    captures_.forbid_during_any("a page was unmapped during a capture");
    call.count_as(memory_.unmap(address, size));
  }

  void write_word(Address address, std::uint64_t value) override {
    const Call call(*this, DriverCall::kCopyWord);
    memory_.word_at(address) = value;
  }

  std::uint64_t read_word(Address address) override {
    const Call call(*this, DriverCall::kCopyWord);
    return memory_.word_at(address);
  }

  Event create_event() override {
    const Call call(*this, DriverCall::kCreateEvent);
    return timeline_.create_event();
  }

  void destroy_event(Event event) override {
    const Call call(*this, DriverCall::kDestroyEvent);
    timeline_.destroy_event(event);
  }

  void record_event(Event event, Stream stream) override {
    const Call call(*this, DriverCall::kRecordEvent);
    timeline_.record(event, uncaptured(stream, "an event was recorded on a capturing stream"));
  }

  bool is_finished(Event event) override {
    const Call call(*this, DriverCall::kQueryEvent);
    captures_.forbid_unsafe_call(this_thread.capture_mode);
    return timeline_.query(event);
  }

  void order_after(Stream stream, Event event) override {
    const Call call(*this, DriverCall::kOrderAfter);
    timeline_.order_after(uncaptured(stream, "a capturing stream waited for an outside event"),
                          event);
  }

  void synchronize_event(Event event) override {
    const Call call(*this, DriverCall::kSynchronizeEvent);
    captures_.forbid_unsafe_call(this_thread.capture_mode);
    if (!timeline_.query(event)) ++host_waits_;
    timeline_.finish(event);
  }

  void synchronize_stream(Stream stream) override {
    const Call call(*this, DriverCall::kSynchronizeStream);
    timeline_.finish(uncaptured(stream, "a capturing stream was synchronised"));
    ++host_waits_;
  }

  void synchronize() override {
    const Call call(*this, DriverCall::kSynchronizeDevice);
    captures_.forbid_during_any("the device was synchronised during a capture");
    timeline_.finish_all();
    ++host_waits_;
  }

  bool is_capturing(Stream stream) override {
    const Call call(*this, DriverCall::kQueryCapture);
    return captures_.includes(timeline_.find(stream));
  }

  void launch(Stream stream) override {
    const Lock lock(mutex_);
    timeline_.tick();
    timeline_.launch(timeline_.open(stream));
  }

  void begin_block(Address address, std::size_t size, Stream stream) override {
    const Lock lock(mutex_);
    timeline_.tick();
    watch_.begin(address, size, timeline_.open(stream));
  }

  void use_block(Address address, Stream stream) override {
    const Lock lock(mutex_);
    watch_.use(address, timeline_.open(stream));
  }

  void end_block(Address address) override {
    const Lock lock(mutex_);
    timeline_.tick();
    watch_.end(address);
  }

  bool can_access(Address address, std::size_t size, int accessor) const override {
    const Lock lock(mutex_);
    bool open = true;
    const auto visit = [&](const Mapping& mapping, PhysicalAddress, std::size_t) {
      open = open && mapping.is_open_to(accessor);
    };
    return memory_.for_each_piece(address, size, visit) && open;
  }

  Extent mapping_at(Address address) const override {
    const Lock lock(mutex_);
    Extent found;
    memory_.for_each_piece(address, 1,
                           [&](const Mapping& mapping, PhysicalAddress at, std::size_t) {
                             found.begin = address - (at - mapping.physical);
                             found.end = found.begin + mapping.size;
                           });
    return found;
  }

  void begin_capture(Stream stream, CaptureMode mode) override {
    const Lock lock(mutex_);
    captures_.begin(timeline_.open(stream), mode);
  }

  bool end_capture(Stream stream) override {
    const Lock lock(mutex_);
    return captures_.end(timeline_.open(stream));
  }

  void destroy_stream(Stream stream) override {
    const Lock lock(mutex_);
    watch_.forget_stream(timeline_.open(stream));
    timeline_.destroy(stream);
  }

  void inject_failure(DriverCall call, std::uint64_t skip, InjectedError error) override {
    const Lock lock(mutex_);
    failures_.at(static_cast<std::size_t>(call)) = {skip, error};
  }

  void clear_injected_failures() override {
    const Lock lock(mutex_);
    failures_.fill(std::nullopt);
  }

  void place_next_at(std::optional<Address> address) override {
    const Lock lock(mutex_);
    memory_.place_next_at(address);
  }

  DeviceReport report() const override {
    const Lock lock(mutex_);
    DeviceReport report;
    memory_.add_to(report);
    rules_.add_to(report);
    report.events = timeline_.event_count();
    report.host_waits = host_waits_;
    report.calls = calls_;
    // Pages created and never mapped would otherwise count as mapped once.
    report.growth_us = std::min(report.growth_us, total_us_);
    report.churn_us = total_us_ - report.growth_us;
    return report;
  }

 private:
  // Holds the lock for one driver call, and counts the call unless it throws.
  class Call {
   public:
    Call(Simulation& device, DriverCall kind) : lock_(device.mutex_), device_(device), kind_(kind) {
      device.rules_.require(this_thread.current() == &device,
                            "a call was made without the device's context",
                            Result::kInvalidContext);
      device.fail_if_injected(kind);
    }
    Call(const Call&) = delete;
    Call& operator=(const Call&) = delete;
    ~Call() {
      if (std::uncaught_exceptions() == exceptions_) device_.count(kind_, units_);
    }

    void count_as(std::size_t units) { units_ = units; }

    template <typename T>
    std::optional<T> counted_if(std::optional<T> granted) {
      count_as(granted ? 1 : 0);
      return granted;
    }

   private:
    const Lock lock_;
    Simulation& device_;
    const DriverCall kind_;
    const int exceptions_ = std::uncaught_exceptions();
    std::size_t units_ = 1;
  };

  void count(DriverCall call, std::size_t units = 1) {
    calls_.at(static_cast<std::size_t>(call)) += units;
    total_us_ += units * price_us(call);
  }

  void fail_if_injected(DriverCall call) {
    std::optional<Injection>& injection = failures_.at(static_cast<std::size_t>(call));
    if (!injection || injection->skip-- > 0) return;
    const auto result = static_cast<int>(injection->error);
    injection.reset();
    throw DriverError(result, std::string(name_of(call)) + " failed: injected failure");
  }

  void require_virtual_memory() {
    rules_.require(config_.has_virtual_memory, "the device has no virtual memory",
                   Result::kNotSupported);
  }

  StreamId uncaptured(Stream stream, const char* rule) {
    const StreamId id = timeline_.find(stream);
    captures_.forbid_on(id, rule);
    return id;
  }

  const SimulatedDeviceConfig config_;
  // Guards all below.
  mutable Mutex mutex_;
  Rules rules_;
  Timeline timeline_{config_.lag, rules_};
  Captures captures_{rules_};
  mutable Memory memory_{config_, rules_, timeline_};
  BlockWatch watch_{config_.ordinal, rules_, timeline_, memory_};
  std::array<std::uint64_t, kDriverCallKinds> calls_{};
  std::array<std::optional<Injection>, kDriverCallKinds> failures_{};
  std::uint64_t total_us_ = 0;
  std::uint64_t host_waits_ = 0;
};

}  // namespace
}  // namespace caulk::sim

std::shared_ptr<caulk::SimulatedDevice> caulk::SimulatedDevice::create(
    const SimulatedDeviceConfig& config) {
  return std::make_shared<sim::Simulation>(config);
}
