// Describes Caulk's memory in the terms of torch.cuda.memory._snapshot().
#pragma once

#include <vector>

#include "allocator/torch/adapter/gpu.hpp"

namespace caulk::torch {

inline native::SegmentInfo describe(const Region& region, Gpu& gpu, const History& history) {
  native::SegmentInfo segment;
  segment.device = gpu.index;
  segment.address = raw(region.extent.begin);
  segment.total_size = region.extent.size();
  segment.stream = region.stream.native();
  segment.is_large = !region.is_small;
  segment.is_expandable = region.is_pages;
  segment.owner_private_pool_id = gpu.pools.name_of(region.pool);
  for (const BlockView& view : region.blocks) {
    native::BlockInfo& block = segment.blocks.emplace_back();
    block.size = view.extent.size();
    block.requested_size = view.requested;
    block.allocated = view.use == Use::kLive;
    block.active = view.use != Use::kIdle;
    if (!block.active) continue;
    block.context_when_allocated = history.holder_of(raw(view.extent.begin));
    segment.allocated_size += block.allocated ? block.size : 0;
    segment.active_size += block.size;
    segment.requested_size += block.requested_size;
  }
  return segment;
}

// Segments and events are taken under one lock, so that undoing the events gives a true past.
inline void add_to_snapshot(native::SnapshotInfo& snapshot, Gpu& gpu, History& history,
                            MempoolId only_pool, bool with_events) {
  std::size_t active = 0;
  gpu.allocator.inspect([&](const std::vector<Region>& regions) {
    for (const Region& region : regions) {
      if (only_pool != MempoolId{} && only_pool != gpu.pools.name_of(region.pool)) continue;
      active += snapshot.segments.emplace_back(describe(region, gpu, history)).active_size;
    }
    if (!with_events) return;
    snapshot.device_traces.at(static_cast<std::size_t>(gpu.index)) = history.entries_of(gpu.index);
    if (history.is_enabled()) history.add(gpu.entry(TraceEntry::SNAPSHOT, 0, active));
  });
}

template <typename Entries>
void convert_times(Entries& entries,
                   const std::function<time_t(c10::approx_time_t)>& to_nanoseconds) {
  for (auto& entry : entries) entry.time_.t_ = to_nanoseconds(entry.time_.approx_t_) / 1000;
}

}  // namespace caulk::torch
