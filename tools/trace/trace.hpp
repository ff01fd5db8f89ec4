// The one model of a recording, whatever format it came in.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "caulk/error.hpp"
#include "caulk/history.hpp"
#include "caulk/types.hpp"
#include "tools/trace/notes.hpp"
#include "tools/trace/stacks.hpp"

namespace caulk::trace {

// Counts a device's allocations from 0. Unlike an address, it is never reused.
using BlockNumber = std::size_t;

// One event of a trace. Readers leave out three actions: `kStart` becomes the trace's `card`,
// `kLive` a `kAllocate` among its starting blocks, and `kFreeDone` a `kFree`. So a `kFree` makes
// its block reusable, unless a `kRecordStream` holds it back, and may follow a `kFreePending`.
struct Op {
  Action kind = Action::kAllocate;
  PoolKind pool_kind = PoolKind::kPrivate;
  // Whether the memory obtained or released is for small blocks.
  bool is_small = false;
  // Whether the memory obtained or released is pages.
  bool is_expandable = false;
  // Where a request was made.
  StackId stack = StackId::kNone;
  // The name of a `kMark`.
  TextId name = TextId::kEmpty;
  // How many refusals came before a `kOutOfMemory`, which is its index in `DeviceTrace::rooms`.
  std::uint32_t refusal = 0;
  BlockNumber block = 0;
  std::size_t size = 0;
  // 0 is the default stream.
  std::uint64_t stream = 0;
  PoolId pool = PoolId::kDefault;
  // Where the block or memory was in the recording, if the trace has a layout.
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

inline Segment segment_of(const Op& memory) {
  return {memory.address, memory.size,     memory.stream,
          memory.pool,    memory.is_small, memory.is_expandable};
}

// Where the allocator's memory lay.
struct Layout {
  // When the history began, in address order.
  std::vector<Segment> segments;
  // After rounding, for the blocks that lived until the snapshot.
  std::map<BlockNumber, std::size_t> block_sizes;
  // No expandable range is larger than this.
  std::size_t range_spacing = kUnlimited;
  // The layout comes from a replay, and not from the recording.
  bool is_modelled = false;
};

struct DeviceTrace {
  int device = 0;
  // The first ops request the blocks that were live when the history began.
  std::vector<Op> ops;
  std::size_t starting_blocks = 0;
  std::size_t blocks = 0;
  // Allocations and frees. A refused request counts as one of each.
  std::size_t operations = 0;
  std::size_t frees = 0;
  std::size_t peak_requested = 0;
  // The most of the live blocks that was in host memory, even before the history began.
  std::size_t peak_overflow = 0;

  // The peak of a recording that states its reserved memory but has no layout, or else 0.
  std::size_t stated_peak_reserved = 0;
  // The stated reserved memory once each block had been made. A converted recording lacks it.
  std::map<BlockNumber, std::size_t> stated_reserved;

  std::optional<std::size_t> card;
  // The most that the allocator could hold when the history began.
  std::optional<std::size_t> room_at_start;
  // The most that the allocator could hold at each refusal.
  std::vector<std::optional<std::size_t>> rooms;
  // As `--policy` would name it.
  std::string recorded_policy = "pytorch";
  std::optional<Layout> layout;

  // By refusal, where the allocator itself recorded them. They have no `holders`.
  std::map<std::uint32_t, Shortage> shortages;

  // The names that kept the blocks, at the last refusal or else at the end.
  std::vector<NamedHolder> holders;
  bool are_names_of_refusal = false;
  // Indices into `holders`.
  std::map<BlockNumber, std::size_t> holder_of;
  // The history is a ring, and its oldest events were lost.
  bool has_wrapped = false;
  StepLevels steps;
  // A sample of the events' times: the index of an op, and microseconds since the first event. Both
  // ascend. Empty if the recording has no times.
  std::vector<std::pair<std::size_t, std::uint64_t>> clock;

  std::optional<std::size_t> room_at_first_refusal() const {
    const auto known = std::ranges::find_if(rooms, &std::optional<std::size_t>::has_value);
    return known == rooms.end() ? std::nullopt : *known;
  }
};

struct Trace {
  std::string path;
  // The devices that held any memory, in ascending order.
  std::vector<DeviceTrace> devices;
  Stacks stacks;
  // Such as "2.10.0" or "2.0 or older"; empty if unknown.
  std::string torch_version;
  ProcessNotes process;
  ProgramNotes program;
  // Sentences on what the file lacks, and what that does to an answer.
  std::vector<std::string> caveats;
};

}  // namespace caulk::trace
