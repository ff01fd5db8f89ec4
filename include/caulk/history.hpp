// What an allocator did, as a stream of events, and the writer of Caulk's trace format.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

#include "caulk/export.h"
#include "caulk/types.hpp"

namespace caulk {

struct Shortage;

/// The version of the trace format that `TraceWriter` writes. See docs/trace-format.md.
inline constexpr int kTraceFormatVersion = 1;

/// Later releases add to the end, so a `switch` over these should have a default.
enum class Action : std::uint8_t {
  /// Recording begins: `size` is the card's, `room` is set, and `options` are the allocator's.
  kStart,
  /// A block that was already live when recording began.
  kLive,
  kAllocate,
  /// A request was refused: `room`, `device_free` and `shortage` are set. It also comes before the
  /// request that begins a spell of overflow.
  kOutOfMemory,
  kRecordStream,
  kFree,
  /// A free that waits for other streams, until `kFreeDone`.
  kFreePending,
  kFreeDone,
  kEmptyCache,
  kRetireStream,
  kCreatePool,
  kReleasePool,
  kBeginCapture,
  kEndCapture,
  /// `size` is the new limit.
  kSetLimit,
  /// A segment or a run of pages comes to `address`, or leaves it. A move is one of each.
  kMemoryObtained,
  kMemoryReleased,

  // An allocator never sends these two. They are found in recordings that other programs made.

  /// Not recorded, but the likeliest reason for the releases before it.
  kInferredEmptyCache,
  /// An annotated scope begins.
  kMark,

  kEmptyReleasedPools,
  /// The backing changes, for later requests.
  kUsePages,
  kUseSegments,
  /// `size` is how much of the live blocks is now in host memory.
  kOverflow,
};

struct HistoryEvent {
  Action action = Action::kStart;
  int device = 0;
  Address address{};
  /// The size requested.
  std::size_t size = 0;
  /// 0 for the legacy stream. Unlike a handle, a number is never reused or shared by threads.
  std::uint64_t stream = 0;
  PoolId pool = PoolId::kDefault;
  PoolKind pool_kind = PoolKind::kPrivate;
  /// The most that the allocator could hold: its reserved memory plus the card's free memory.
  std::size_t room = 0;
  std::size_t device_free = 0;
  std::string_view options{};

  /// The rest are set where the event concerns a block or memory. This is the size after rounding.
  std::size_t full_size = 0;
  Stream handle{};
  /// As in `Region`.
  bool is_small = false;
  bool is_pages = false;
  /// For a `kOutOfMemory`. It lasts only for the call of `record`.
  const Shortage* shortage = nullptr;
};

class CAULK_API HistorySink {
 public:
  HistorySink() = default;
  HistorySink(const HistorySink&) = delete;
  HistorySink& operator=(const HistorySink&) = delete;
  virtual ~HistorySink() = default;

  /// Runs under the allocator's lock, which keeps events in order. It must not call the allocator.
  virtual void record(const HistoryEvent& event) noexcept = 0;
};

/// Writes events to a trace file. The allocators of several devices may share one.
class CAULK_API TraceWriter : public HistorySink {
 public:
  /// Creates or replaces the file. Throws `Error` with `kIo`.
  static std::shared_ptr<TraceWriter> open(const std::string& path);

  /// Ends the file. A failed write never disturbs an allocation: it is thrown here, with `kIo`.
  virtual void close() = 0;
};

}  // namespace caulk
