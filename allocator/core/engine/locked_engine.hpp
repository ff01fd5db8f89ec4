// The engine behind its lock, and the steps of a request that call the program and so run unlocked.
#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "allocator/base/guarded.hpp"
#include "allocator/core/engine/engine.hpp"

namespace caulk::core {

class LockedEngine : public Guarded<Engine> {
 public:
  // The listener must outlive it.
  LockedEngine(std::shared_ptr<Device> device, const Options& options, SpellListener& listener)
      : Guarded("the allocator", device, options, listener),
        device_(std::move(device)),
        options_(options),
        listener_(listener) {}

  // A refusal throws `OutOfMemory`, unless there is a `refusal` to put it in.
  Address allocate(std::size_t bytes, Stream stream, std::optional<PoolId> pool,
                   std::unique_ptr<Shortage>* refusal = nullptr) {
    // One comparison catches both: 0 wraps around.
    if (bytes - 1 >= kMaxRequest) [[unlikely]] {
      return allocate_nothing_or_throw(bytes);
    }
    const Address address = change([=](Engine& engine) {
      return engine.take_cached({bytes, stream, pool});
    });
    if (address != Address{}) [[likely]] {
      return address;
    }
    return allocate_after_miss({bytes, stream, pool}, refusal);
  }

  // False for an address that is no live block's, and for any once the engine is damaged.
  bool deallocate(Address address) {
    return change_or(false, [=](Engine& engine) { return engine.deallocate(address); });
  }
  // For an address that `deallocate` has turned down.
  [[gnu::cold]] void refuse_free(Address address);

  void empty_cache(Sweep sweep);
  // It takes no lock, so that other threads go on meanwhile.
  void synchronize(Stream stream);
  void add_free_memory_callback(FreeMemoryCallback callback);
  // All but `say`, which is the listener's.
  void set_overflow_hooks(OverflowHooks hooks);
  const Options& options() const { return options_; }
  const Footprint& footprint() const { return *footprint_; }

 private:
  struct Callbacks {
    std::vector<FreeMemoryCallback> free_memory;
    decltype(OverflowHooks::before) before_overflow;
    decltype(OverflowHooks::allows) allows_overflow;
  };

  static Address allocate_nothing_or_throw(std::size_t bytes);
  Address allocate_after_miss(const Request& request, std::unique_ptr<Shortage>* refusal);
  void ask_source(Loan loan, PendingRequest& pending);
  void let_program_free_memory(PendingRequest& pending);
  void announce_overflow(const NeedsOverflow& overflow, PendingRequest& pending);
  void run_free_memory_callbacks();
  void repay_idle_loans();

  const std::shared_ptr<Device> device_;
  const Options options_;
  SpellListener& listener_;
  const Footprint* const footprint_ = use([](Engine& engine) { return &engine.footprint(); });
  Guarded<Callbacks> callbacks_{"the list of callbacks"};
};

}  // namespace caulk::core
