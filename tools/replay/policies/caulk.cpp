// The allocator that ships.
#include <map>
#include <utility>

#include "absl/container/flat_hash_set.h"
#include "caulk/allocator.hpp"
#include "tools/replay/policy.hpp"

namespace caulk::replay {
namespace {

class Relay final : public HistorySink {
 public:
  explicit Relay(MemoryWatcher watcher) : watcher_(std::move(watcher)) {}

  void record(const HistoryEvent& event) noexcept override {
    if (event.action != Action::kMemoryObtained && event.action != Action::kMemoryReleased) return;
    watcher_({event.action == Action::kMemoryObtained, event.address, event.full_size,
              event.is_pages, event.is_small});
  }

 private:
  const MemoryWatcher watcher_;
};

class CaulkPolicy final : public Policy {
 public:
  CaulkPolicy(std::shared_ptr<SimulatedDevice> device, const Options& options)
      : device_(std::move(device)),
        allocator_(device_, options),
        may_overflow_(allocator_.options().overflow != Amount{}) {
    allocator_.set_overflow_hooks({.say = nullptr});
  }

  std::optional<Address> allocate(std::size_t size, Stream stream, PoolId pool) override {
    keep(stream);
    try {
      const Address address = address_of(allocator_.allocate(size, stream, pools_.at(pool)));
      count_operation();
      return address;
    } catch (const OutOfMemory& error) {
      shortage_ = error.shortage();
      return std::nullopt;
    }
  }

  void free(Address address) override {
    allocator_.deallocate(pointer_to(address));
    count_operation();
  }

  void record_stream(Address address, Stream stream) override {
    keep(stream);
    allocator_.record_stream(pointer_to(address), stream);
  }

  void retire_stream(Stream stream) override {
    allocator_.retire_stream(stream);
    kept_.erase(stream.handle());
    device_->destroy_stream(stream);
  }

  void empty_cache() override { allocator_.empty_cache(); }
  void empty_released_pools() override { allocator_.empty_released_pools(); }
  void set_backing(BackingKind backing) override { allocator_.set_backing(backing); }
  void set_limit(std::size_t limit) override { allocator_.set_limit({.bytes = limit}); }

  void create_pool(PoolId pool, PoolKind kind) override {
    pools_[pool] = allocator_.create_pool(kind);
  }

  void release_pool(PoolId pool) override { allocator_.release_pool(pools_.at(pool)); }

  // Each request names its pool, so the scope need divert none.
  void begin_capture(PoolId pool) override {
    allocator_.begin_capture(pools_.at(pool), [](Stream) { return false; });
  }

  void end_capture(PoolId pool) override { allocator_.end_pool_scope(pools_.at(pool)); }

  Usage usage() const override {
    const Stats stats = allocator_.stats();
    return {stats.allocated, stats.reserved, stats.host_reserved.peak, operations_in_overflow_};
  }

  std::optional<Shortage> take_shortage() override { return std::exchange(shortage_, {}); }

  void watch(MemoryWatcher watcher) override {
    allocator_.record_to(watcher ? std::make_shared<Relay>(std::move(watcher)) : nullptr);
  }

 private:
  // A trace does not say which streams were kept. PyTorch's own all are.
  void keep(Stream stream) {
    if (!stream.is_legacy() && kept_.insert(stream.handle()).second) allocator_.keep_stream(stream);
  }

  void count_operation() {
    if (may_overflow_ && allocator_.stats().overflow.current > 0) ++operations_in_overflow_;
  }

  const std::shared_ptr<SimulatedDevice> device_;
  Allocator allocator_;
  const bool may_overflow_;
  std::size_t operations_in_overflow_ = 0;
  absl::flat_hash_set<std::uintptr_t> kept_;
  std::map<PoolId, PoolId> pools_ = {{PoolId::kDefault, PoolId::kDefault}};
  std::optional<Shortage> shortage_;
};

}  // namespace

PolicyFactory caulk_policy(std::string_view settings) {
  return factory_of<CaulkPolicy>(Options::parse(settings));
}

}  // namespace caulk::replay
