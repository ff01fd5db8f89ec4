// The one model of a recording, whatever format it came in.
#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "caulk/types.hpp"

namespace caulk::trace {

// Counts a device's allocations from 0. Unlike an address, it is never reused.
using BlockNumber = std::size_t;

enum class OpKind : std::uint8_t {
  kAllocate,
  // A request that failed when it was recorded.
  kRefused,
  // From here on the block is reusable, unless a kRecordStream holds it back.
  kFree,
  kRecordStream,
  kEmptyCache,
  // Not recorded, but the likeliest reason for the releases before it.
  kInferredEmptyCache,
  kRetireStream,
  kCreatePool,
  kReleasePool,
  kBeginCapture,
  kEndCapture,
  kSetLimit,
  // What the recorded allocator did with the driver. Only verification reads these.
  kMemoryObtained,
  kMemoryReleased,
};

struct Op {
  OpKind kind = OpKind::kAllocate;
  PoolKind pool_kind = PoolKind::kPrivate;
  BlockNumber block = 0;
  std::size_t size = 0;
  // 0 is the default stream.
  std::uint64_t stream = 0;
  PoolId pool = PoolId::kDefault;
  // Where it was in the recording, if the format says.
  Address address{};
};

// A PyTorch segment, or one mapped run of an expandable range.
struct Segment {
  Address address{};
  std::size_t size = 0;
  std::uint64_t stream = 0;
  PoolId pool = PoolId::kDefault;
  bool is_small = false;
  bool is_expandable = false;
  // If expandable: the lowest address that its range is known to include.
  Address range_base{};

  Address end() const { return address + size; }
};

// Where PyTorch's memory lay when the history began.
struct Layout {
  // In address order.
  std::vector<Segment> segments;
  // The full size of those starting blocks that lived until the snapshot.
  std::map<Address, std::size_t> block_sizes;
  // No expandable range is larger than this.
  std::size_t range_spacing = kUnlimited;
};

struct DeviceTrace {
  int device = 0;
  // It opens by requesting the blocks that were live when the history began.
  std::vector<Op> ops;
  std::size_t starting_blocks = 0;
  std::size_t blocks = 0;
  // Allocations and frees. A refused request counts as one of each.
  std::size_t operations = 0;
  std::size_t frees = 0;
  std::size_t peak_requested = 0;

  // The most that the allocator could hold: by its first refusal, and by the size of the card.
  std::optional<std::size_t> room_at_refusal;
  std::optional<std::size_t> room_at_start;
  // As `--policy` would name it; empty if unknown.
  std::string recorded_policy;
  std::optional<Layout> layout;
};

struct Trace {
  std::string path;
  // Those with any request, in ascending order.
  std::vector<DeviceTrace> devices;
};

}  // namespace caulk::trace
