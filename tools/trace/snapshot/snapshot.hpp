// What a PyTorch memory snapshot states, with the differences between its versions smoothed over.
// Other logs of addresses are read into the same form.
#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "tools/trace/trace.hpp"

namespace caulk::trace {

struct HeldBlock {
  Address address{};
  // 0 if unknown.
  std::size_t size = 0;
  std::size_t requested = 0;
  std::uint64_t stream = 0;
  PoolId pool = PoolId::kDefault;
  StackId stack = StackId::kNone;
  bool is_pending = false;
};

// What a kOutOfMemory event has in place of an address.
enum class Room : std::uint8_t { kUnknown, kDeviceFree, kTotal };

// A free is always in two parts here, `kFreePending` and `kFreeDone`, though a recording may lack
// one.
struct SnapshotEvent {
  Action kind = Action::kAllocate;
  Room room = Room::kUnknown;
  // The kind of the pool that a `kCreatePool` declares.
  PoolKind pool_kind = PoolKind::kRegistered;
  bool has_pool : 1 = false;
  // Whether the memory obtained or released is pages.
  bool is_pages : 1 = false;
  // Whether the memory obtained is for small blocks. `rewind` sets it.
  bool is_small : 1 = false;
  StackId stack = StackId::kNone;
  Address address{};
  std::size_t size = 0;
  std::uint64_t stream = 0;
  PoolId pool = PoolId::kDefault;
  std::int64_t time = 0;
};

struct Mark {
  std::int64_t time = 0;
  TextId name = TextId::kEmpty;
};

// The real time of an event in a converted snapshot, whose `time_us` only puts events in order.
struct ClockReading {
  std::int64_t time = 0;
  std::uint64_t elapsed_microseconds = 0;
};

// The names that kept blocks at one moment, which is the end unless a field here says otherwise.
struct NamesByAddress {
  std::vector<NamedHolder> holders;
  // Where each block starts, and the index of its holder.
  std::vector<std::pair<Address, std::size_t>> addresses;
  // The moment is the last refusal.
  bool are_of_refusal = false;
  // The moment is just before the first event that has this time or a later one.
  std::optional<std::int64_t> time;
};

// The segments and blocks are those at the end of the history.
struct DeviceSnapshot {
  std::vector<Segment> segments;
  std::vector<HeldBlock> blocks;
  // A deque, so that it can shrink as the trace grows.
  std::deque<SnapshotEvent> events;
  // The number of events in the file, with those that change no memory.
  std::size_t history_length = 0;
  std::vector<Mark> marks;
  // The peak of reserved memory, where a profiler states it.
  std::size_t stated_peak_reserved = 0;
  // The reserved memory that a profiler states, by the time of each request that changed it.
  std::map<std::int64_t, std::size_t> stated_reserved;

  // Fields from Caulk's own notes.

  std::optional<std::size_t> card;
  // The card less the memory outside the allocator.
  std::optional<std::size_t> room;
  std::optional<std::size_t> limit;
  // If empty, `Snapshot::policy` applies.
  std::string policy;
  // If a replay made the layout: how many of the first requests stand for starting blocks.
  std::optional<std::size_t> modelled_start;
  std::optional<bool> has_wrapped;
  StepLevels steps;
  std::size_t peak_overflow = 0;
  NamesByAddress names;
  std::optional<Shortage> last_shortage;
  // By refusal.
  std::map<std::size_t, Shortage> earlier_shortages;
  std::vector<ClockReading> clock;
};

struct Snapshot {
  std::map<int, DeviceSnapshot> devices;
  std::map<PoolId, PoolKind> pools;
  // As `--policy` would name it.
  std::string policy = "pytorch";
  bool has_layout = true;
  // The unit of the times of events and marks.
  std::uint64_t ticks_per_microsecond = 1;
  // Whether `caulk convert` wrote it, so that it says when the cache was emptied.
  bool is_converted = false;
  // Unless events may be lacking, those that contradict each other are an error.
  bool may_lack_events = false;
};

}  // namespace caulk::trace
