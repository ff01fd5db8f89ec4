// Puts the allocator's statistics in the terms of torch.cuda.memory_stats().
#pragma once

#include <algorithm>
#include <cstdint>
#include <mutex>

#include "allocator/torch/adapter/pytorch.hpp"
#include "caulk/allocator.hpp"

namespace caulk::torch {

class Statistics {
 public:
  explicit Statistics(const Allocator& allocator) : allocator_(allocator) {}

  DeviceStats read() const {
    const std::lock_guard lock(mutex_);
    DeviceStats stats = translate(allocator_.detailed_stats(), at_reset_);
    stats.num_ooms -= std::min(stats.num_ooms, discounted_failures_);
    return stats;
  }

  // For a refusal after which the request is made again, so that only the second answer counts.
  void discount_failure() {
    const std::lock_guard lock(mutex_);
    ++discounted_failures_;
  }

  // The allocator's running totals never go back, so this remembers where they stood.
  void reset_accumulated() {
    const std::lock_guard lock(mutex_);
    at_reset_ = allocator_.detailed_stats();
    discounted_failures_ = 0;
  }

  static DeviceStats translate(const DetailedStats& now, const DetailedStats& at_reset) {
    const auto by_size = [&](Counter BlockStats::*counter) {
      return StatArray{stat(now.all.*counter, at_reset.all.*counter),
                       stat(now.small.*counter, at_reset.small.*counter),
                       stat(now.large.*counter, at_reset.large.*counter)};
    };
    DeviceStats stats;
    stats.allocation = by_size(&BlockStats::live_blocks);
    stats.allocated_bytes = by_size(&BlockStats::live_bytes);
    stats.active = by_size(&BlockStats::held_blocks);
    stats.active_bytes = by_size(&BlockStats::held_bytes);
    stats.requested_bytes = by_size(&BlockStats::held_requested);
    stats.segment = by_size(&BlockStats::segments);
    stats.reserved_bytes = by_size(&BlockStats::arena_bytes);
    // The total also has the pages that are between two arenas, and so in neither pool.
    set(stats.reserved_bytes.front(), now.totals.reserved);
    set(stats.inactive_split_bytes.front(), now.totals.split_idle);
    stats.num_device_alloc = signed_from(now.arrivals - at_reset.arrivals);
    stats.num_device_free = signed_from(now.departures - at_reset.departures);
    stats.num_alloc_retries = signed_from(now.totals.retries - at_reset.totals.retries);
    stats.num_ooms = signed_from(now.totals.failures - at_reset.totals.failures);
    stats.max_split_size = -1;
    return stats;
  }

 private:
  using Stat = c10::CachingAllocator::Stat;
  // For both pools, the small one and the large one.
  using StatArray = c10::CachingAllocator::StatArray;

  static std::int64_t signed_from(std::uint64_t number) {
    return static_cast<std::int64_t>(number);
  }

  static void set(Stat& stat, const Gauge& gauge) {
    stat.current = signed_from(gauge.current);
    stat.peak = signed_from(gauge.peak);
  }

  static Stat stat(const Counter& now, const Counter& at_reset) {
    Stat stat;
    set(stat, {now.current, now.peak});
    stat.allocated = signed_from(now.added - at_reset.added);
    stat.freed = signed_from(now.removed() - at_reset.removed());
    return stat;
  }

  const Allocator& allocator_;
  // Taken before the allocator's lock, and by no request but a refused one.
  mutable std::mutex mutex_;
  DetailedStats at_reset_;
  std::int64_t discounted_failures_ = 0;
};

}  // namespace caulk::torch
