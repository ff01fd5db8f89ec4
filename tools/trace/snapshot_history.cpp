#include "tools/trace/snapshot_history.hpp"

#include <algorithm>
#include <span>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "tools/trace/builder.hpp"
#include "tools/trace/snapshot_rewind.hpp"

namespace caulk::trace {
namespace {

bool obtains(const SnapshotEvent& event) {
  return event.kind == EventKind::kSegmentAlloc || event.kind == EventKind::kSegmentMap;
}

bool releases(const SnapshotEvent& event) {
  return event.kind == EventKind::kSegmentFree || event.kind == EventKind::kSegmentUnmap;
}

// A recording can leave out whole kinds of event.
EventKind kind_that_frees(std::span<const SnapshotEvent> events) {
  const bool has_completions = std::ranges::any_of(
      events, [](const SnapshotEvent& each) { return each.kind == EventKind::kFreeCompleted; });
  return has_completions ? EventKind::kFreeCompleted : EventKind::kFreeRequested;
}

class HistoryBuilder {
 public:
  HistoryBuilder(int device, const DeviceSnapshot& snapshot)
      : events_(snapshot.events),
        frees_at_(kind_that_frees(events_)),
        start_(rewind(snapshot, frees_at_)),
        builder_(device) {}

  DeviceTrace build(const Snapshot& snapshot) && {
    for (const auto& [pool, kind] : snapshot.pools) {
      builder_.add({.kind = OpKind::kCreatePool, .pool_kind = kind, .pool = pool});
    }
    for (const HeldBlock& block : start_.blocks) {
      allocate({.size = block.requested,
                .stream = block.stream,
                .pool = block.pool,
                .address = block.address});
    }
    DeviceTrace& trace = builder_.trace();
    trace.starting_blocks = live_.size();
    for (std::size_t i = 0; i < events_.size(); ++i) add_event(i);
    trace.room_at_start = snapshot.devices.at(trace.device).room;
    trace.recorded_policy = snapshot.caulk_policy;
    if (trace.recorded_policy.empty()) {
      trace.recorded_policy =
          snapshot.settings.empty() ? "pytorch" : "pytorch:" + snapshot.settings;
      trace.layout = std::move(start_.layout);
    }
    return std::move(builder_).finish();
  }

 private:
  void add_event(std::size_t index) {
    const SnapshotEvent& event = events_[index];
    Op op{.size = event.size,
          .stream = event.stream,
          .pool = start_.pools[index],
          .address = event.address};
    if (event.kind == EventKind::kAlloc) {
      allocate(op);
    } else if (event.kind == frees_at_) {
      free(event.address);
    } else if (event.kind == EventKind::kOom) {
      std::optional<std::size_t> room = event.device_free;
      if (room) *room += start_.reserved_before[index];
      builder_.refuse(op, room);
    } else if (obtains(event) || releases(event)) {
      op.kind = obtains(event) ? OpKind::kMemoryObtained : OpKind::kMemoryReleased;
      builder_.add(op);
      const bool ends_releases =
          releases(event) && (index + 1 == events_.size() || !releases(events_[index + 1]));
      if (ends_releases && !is_retry(index + 1))
        builder_.add({.kind = OpKind::kInferredEmptyCache});
    }
  }

  void allocate(const Op& request) {
    if (request.size == 0) return;
    // If the address is still live, its free went unrecorded.
    free(request.address);
    live_[request.address] = builder_.allocate(request);
  }

  void free(Address address) {
    if (const auto block = live_.extract(address)) builder_.free(block.mapped());
  }

  // Whether the releases that end at `end` were made for the request that follows them.
  bool is_retry(std::size_t end) const {
    if (end == events_.size()) return false;
    const SnapshotEvent& next = events_[end];
    if (next.kind == EventKind::kOom) return true;
    if (!obtains(next)) return false;

    std::size_t begin = end;
    for (; begin > 0 && releases(events_[begin - 1]); --begin) {
      // The allocator would have used this segment, had it still been cached.
      const SnapshotEvent& released = events_[begin - 1];
      if (released.stream == next.stream && released.size == next.size) return false;
    }
    // The card held more than this at another time, so it was not full.
    return start_.reserved_before[begin] + next.size > start_.peak_reserved;
  }

  const std::span<const SnapshotEvent> events_;
  const EventKind frees_at_;
  Rewound start_;
  Builder builder_;
  absl::flat_hash_map<Address, BlockNumber> live_;
};

}  // namespace

std::vector<DeviceTrace> rebuild_histories(const Snapshot& snapshot) {
  std::vector<DeviceTrace> traces;
  traces.reserve(snapshot.devices.size());
  for (const auto& [device, recorded] : snapshot.devices) {
    traces.push_back(HistoryBuilder(device, recorded).build(snapshot));
  }
  return traces;
}

}  // namespace caulk::trace
