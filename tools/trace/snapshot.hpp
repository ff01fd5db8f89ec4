// What a PyTorch memory snapshot states, with the differences between its versions smoothed over.
#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "tools/trace/pickle.hpp"
#include "tools/trace/trace.hpp"

namespace caulk::trace {

// PyTorch's limit for its small pool.
inline constexpr std::size_t kLargestSmallRequest = kMiB;

struct HeldBlock {
  Address address{};
  std::size_t size = 0;
  std::size_t requested = 0;
  std::uint64_t stream = 0;
  PoolId pool = PoolId::kDefault;
};

enum class EventKind : std::uint8_t {
  kAlloc,
  kFreeRequested,
  kFreeCompleted,
  kSegmentAlloc,
  kSegmentFree,
  kSegmentMap,
  kSegmentUnmap,
  kOom,
};

struct SnapshotEvent {
  EventKind kind = EventKind::kAlloc;
  Address address{};
  std::size_t size = 0;
  std::uint64_t stream = 0;
  std::optional<PoolId> pool;
  // For kOom.
  std::optional<std::size_t> device_free;
};

// The segments and blocks are those at the end of the history.
struct DeviceSnapshot {
  std::vector<Segment> segments;
  std::vector<HeldBlock> blocks;
  std::vector<SnapshotEvent> events;
  // The card less the memory outside the allocator, if `caulk run` recorded them.
  std::optional<std::size_t> room;
};

struct Snapshot {
  std::map<int, DeviceSnapshot> devices;
  std::map<PoolId, PoolKind> pools;
  // The settings in force that affect placement, written as for PYTORCH_CUDA_ALLOC_CONF.
  std::string settings;
  // If Caulk was the allocator, as `--policy` would name it.
  std::string caulk_policy;
};

// Throws `Error`, saying which part is wrong.
Snapshot read_snapshot(const pickle::Document& document);

}  // namespace caulk::trace
