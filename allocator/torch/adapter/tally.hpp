// Keeps torch.cuda.memory_stats() from the allocator's events.
#pragma once

#include "allocator/torch/adapter/pytorch.hpp"
#include "caulk/history.hpp"
#include "caulk/stats.hpp"

namespace caulk::torch {

class Tally {
 public:
  void count(const HistoryEvent& event) {
    const std::size_t size = event.full_size;
    // A block counts by its own size, since it may have been borrowed from the other band.
    const bool is_small_block = size <= kMiB;
    switch (event.action) {
      case Action::kLive:
      case Action::kAllocate:
        change_allocated<&Stat::increase>(size, is_small_block);
        change_active<&Stat::increase>(event, is_small_block);
        break;
      case Action::kFree:
        change_allocated<&Stat::decrease>(size, is_small_block);
        change_active<&Stat::decrease>(event, is_small_block);
        break;
      case Action::kFreePending: change_allocated<&Stat::decrease>(size, is_small_block); break;
      case Action::kFreeDone: change_active<&Stat::decrease>(event, is_small_block); break;
      case Action::kMemoryObtained:
        change_reserved<&Stat::increase>(event);
        ++stats_.num_device_alloc;
        break;
      case Action::kMemoryReleased:
        change_reserved<&Stat::decrease>(event);
        ++stats_.num_device_free;
        break;
      default: break;
    }
  }

  std::size_t allocated() const {
    return static_cast<std::size_t>(stats_.allocated_bytes[kAll].current);
  }
  std::size_t reserved() const {
    return static_cast<std::size_t>(stats_.reserved_bytes[kAll].current);
  }

  // Some figures are known only to the allocator.
  DeviceStats merged_with(const Stats& own) const {
    DeviceStats stats = stats_;
    const auto copy = [](Stat& to, const Gauge& from) {
      to.current = static_cast<std::int64_t>(from.current);
      to.peak = static_cast<std::int64_t>(from.peak);
    };
    copy(stats.reserved_bytes[kAll], own.reserved);
    copy(stats.inactive_split_bytes[kAll], own.split_idle);
    stats.num_alloc_retries = static_cast<std::int64_t>(own.retries - at_reset_.retries);
    stats.num_ooms = static_cast<std::int64_t>(own.failures - at_reset_.failures);
    stats.max_split_size = -1;
    return stats;
  }

  void reset_peaks() { for_each_stat(&Stat::reset_peak); }

  void reset_accumulated(const Stats& own) {
    for_each_stat(&Stat::reset_accumulated);
    stats_.num_device_alloc = stats_.num_device_free = 0;
    at_reset_ = own;
  }

 private:
  using Stat = c10::CachingAllocator::Stat;
  using StatArray = c10::CachingAllocator::StatArray;
  using Change = void (Stat::*)(std::size_t);
  static constexpr std::size_t kAll = 0;

  template <Change kChange>
  static void apply(StatArray& stats, std::size_t amount, bool is_small) {
    (stats[kAll].*kChange)(amount);
    (stats[is_small ? 1 : 2].*kChange)(amount);
  }

  template <Change kChange>
  void change_allocated(std::size_t size, bool is_small) {
    apply<kChange>(stats_.allocation, 1, is_small);
    apply<kChange>(stats_.allocated_bytes, size, is_small);
  }

  template <Change kChange>
  void change_active(const HistoryEvent& event, bool is_small) {
    apply<kChange>(stats_.active, 1, is_small);
    apply<kChange>(stats_.active_bytes, event.full_size, is_small);
    apply<kChange>(stats_.requested_bytes, event.size, is_small);
  }

  // As with expandable segments, pages are not counted as segments.
  template <Change kChange>
  void change_reserved(const HistoryEvent& event) {
    if (!event.is_pages) apply<kChange>(stats_.segment, 1, event.is_small);
    apply<kChange>(stats_.reserved_bytes, event.full_size, event.is_small);
  }

  void for_each_stat(void (Stat::*reset)()) {
    for (StatArray* stats :
         {&stats_.allocation, &stats_.allocated_bytes, &stats_.active, &stats_.active_bytes,
          &stats_.requested_bytes, &stats_.segment, &stats_.reserved_bytes}) {
      for (Stat& stat : *stats) (stat.*reset)();
    }
  }

  DeviceStats stats_;
  Stats at_reset_;
};

}  // namespace caulk::torch
