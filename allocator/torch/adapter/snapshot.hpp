// Describes Caulk's memory in the terms of torch.cuda.memory._snapshot().
#pragma once

#include <algorithm>
#include <numeric>
#include <vector>

#include "allocator/torch/adapter/gpus.hpp"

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

// NCCL registers a pool's segments on all ranks together, so each must list them in the order of
// their making. Addresses differ from rank to rank.
inline std::vector<int> ranks_by_age(const std::vector<Region>& regions) {
  std::vector<std::size_t> order(regions.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, {}, [&](std::size_t index) { return regions[index].serial; });
  std::vector<int> ranks(regions.size());
  for (std::size_t rank = 0; rank < order.size(); ++rank)
    ranks[order[rank]] = static_cast<int>(rank);
  return ranks;
}

// Segments and events are taken under one lock, so that undoing the events gives a true past.
inline void add_to_snapshot(native::SnapshotInfo& snapshot, Gpu& gpu, History& history,
                            MempoolId only_pool, bool with_events) {
  std::size_t active = 0;
  gpu.allocator.inspect([&](const std::vector<Region>& regions) {
    const std::vector<int> ranks = ranks_by_age(regions);
    for (std::size_t i = 0; i < regions.size(); ++i) {
      const Region& region = regions[i];
      if (only_pool != MempoolId{} && only_pool != gpu.pools.name_of(region.pool)) continue;
      active += snapshot.segments.emplace_back(describe(region, gpu, history)).active_size;
      set_registration_counter(snapshot.segments.back(), ranks[i]);
    }
    if (!with_events) return;
    snapshot.device_traces.at(static_cast<std::size_t>(gpu.index)) = history.entries_of(gpu.index);
    if (history.is_enabled()) history.add({TraceEntry::SNAPSHOT, gpu.index, 0, active});
  });
}

template <typename Entries>
void convert_times(Entries& entries,
                   const std::function<time_t(c10::approx_time_t)>& to_nanoseconds) {
  for (auto& entry : entries) entry.time_.t_ = to_nanoseconds(entry.time_.approx_t_) / 1000;
}

// `only_pool` is all pools if it is the default one.
inline native::SnapshotInfo take_snapshot(Gpus& gpus, History& history, MempoolId only_pool,
                                          bool with_events) {
  native::SnapshotInfo snapshot{};
  if (with_events) {
    snapshot.device_traces.resize(static_cast<std::size_t>(c10::cuda::device_count()));
    snapshot.external_annotations = history.annotations();
  }
  gpus.for_each(
      [&](Gpu& each) { add_to_snapshot(snapshot, each, history, only_pool, with_events); });
  const auto to_nanoseconds = history.clock.makeConverter();
  for (std::vector<TraceEntry>& entries : snapshot.device_traces)
    convert_times(entries, to_nanoseconds);
  convert_times(snapshot.external_annotations, to_nanoseconds);

  // PyTorch reads one for each power of two from 1 MiB to 32 GiB.
  constexpr std::size_t kDivisionSlots = 16;
  snapshot.config_metadata.max_split_size = kUnlimited;
  snapshot.config_metadata.roundup_power2_divisions.resize(kDivisionSlots);
  snapshot.config_metadata.expandable_segments =
      gpus.any([](Gpu& each) { return each.allocator.backing().kind == BackingKind::kPages; });
  return snapshot;
}

}  // namespace caulk::torch
