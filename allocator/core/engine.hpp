// One device's allocator: the lock, the fast path, and the checks on what callers pass in.
#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <vector>

#include "allocator/base/mutex.hpp"
#include "allocator/core/parts.hpp"
#include "allocator/core/pool_table.hpp"
#include "allocator/core/rounding.hpp"
#include "allocator/core/supply.hpp"
#include "caulk/allocator.hpp"

namespace caulk::core {

class Engine {
 public:
  Engine(std::shared_ptr<Device> device, const Options& options);
  Engine(const Engine&) = delete;
  Engine& operator=(const Engine&) = delete;
  ~Engine();

  Address allocate(std::size_t request, Stream stream, std::optional<PoolId> pool)
      ABSL_LOCKS_EXCLUDED(mutex_) {
    // One comparison catches both: 0 wraps around.
    if (request - 1 >= kMaxRequest) [[unlikely]] {
      return allocate_nothing_or_throw(request);
    }
    const std::size_t size = block_size_for(request, options_.divisions);
    {
      const Lock lock(mutex_);
      const Arena& arena = arena_for(size, stream, pool);
      if (Block* const block = arena.find(size)) [[likely]] {
        return hand_out(block, size, request, arena);
      }
    }
    return allocate_after_miss(request, stream, pool);
  }

  // These two are false for an address that is neither null nor a live block's.
  bool deallocate(Address address) ABSL_LOCKS_EXCLUDED(mutex_) {
    const Lock lock(mutex_);
    Block* const block = parts_.heap.deallocate(address);
    if (block == nullptr) [[unlikely]] {
      return address == Address{};
    }
    if (block->is_shared) [[unlikely]] {
      parts_.deferred.defer(*block);
    } else {
      parts_.recorder.record(Action::kFree, *block);
      parts_.heap.recycle(block);
    }
    return true;
  }
  bool record_stream(Address address, Stream stream);
  [[noreturn]] void throw_bad_pointer(const char* verb, Address address) const;

  void retire_stream(Stream stream);
  void empty_cache();
  void enable_peer_access(int peer);
  void add_free_memory_callback(FreeMemoryCallback callback);
  void set_limit(Amount limit);
  std::size_t limit() const;
  void reset_peaks();
  const Options& options() const { return options_; }

  // In engine_pools.cpp.
  PoolId create_pool(PoolKind kind, std::shared_ptr<SegmentSource> source);
  void begin_pool_scope(PoolId pool, StreamFilter filter, bool is_capture);
  void end_pool_scope(PoolId pool);
  void release_pool(PoolId pool);
  void allocate_at(Address address, std::size_t request);

  // In engine_inspection.cpp.
  void record_to(Recorder::Role role, std::shared_ptr<HistorySink> sink);
  void inspect(const Inspector& inspector) const;
  std::optional<Region> region_of(Address address) const;
  std::size_t available() const;
  BackingInfo backing() const;
  Stats stats() const;
  void verify() const;

 private:
  Arena& arena_for(std::size_t size, Stream stream, std::optional<PoolId> pool)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    return (pool ? pools_.get(*pool) : pools_.route(stream))
        .arena(parts_.streams.get(stream), band_of(size));
  }

  Address hand_out(Block* block, std::size_t size, std::size_t request, const Arena& arena)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    parts_.heap.allocate(block, size, request);
    if (parts_.recorder.is_on()) [[unlikely]] {
      parts_.recorder.record(Recorder::event_for(Action::kAllocate, *block, arena));
    }
    return block->address;
  }

  static Address allocate_nothing_or_throw(std::size_t request);
  Address allocate_after_miss(std::size_t request, Stream stream, std::optional<PoolId> pool)
      ABSL_LOCKS_EXCLUDED(mutex_);
  void run_free_memory_callbacks() ABSL_LOCKS_EXCLUDED(mutex_);
  [[noreturn]] void throw_out_of_memory(std::size_t request, const Arena& arena)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void grow_from_source(const std::shared_ptr<SegmentSource>& source, std::size_t size,
                        Stream stream, PoolId pool) ABSL_LOCKS_EXCLUDED(mutex_);
  void return_to_sources() ABSL_LOCKS_EXCLUDED(mutex_);

  Shortage shortage_for(std::size_t request, const Arena& arena)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  std::size_t pinned_idle() const ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  Options options_in_effect() const ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void record_present_state(const Recorder& recorder) const ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  const std::shared_ptr<Device> device_;
  const Options options_;
  mutable Mutex mutex_;
  Parts parts_ ABSL_GUARDED_BY(mutex_){*device_, options_};
  Supply supply_ ABSL_GUARDED_BY(mutex_){parts_};
  PoolTable pools_ ABSL_GUARDED_BY(mutex_){supply_.backing_for(PoolKind::kPrivate)};
  std::vector<FreeMemoryCallback> callbacks_ ABSL_GUARDED_BY(mutex_);
  // Held here too, so that none is destroyed under the lock.
  std::vector<std::shared_ptr<SegmentSource>> sources_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace caulk::core
