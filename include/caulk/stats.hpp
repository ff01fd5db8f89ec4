#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>

namespace caulk {

/// A number of bytes, and the most it has been since the peaks were reset.
struct Gauge {
  std::size_t current = 0;
  std::size_t peak = 0;

  constexpr void raise(std::size_t bytes) {
    current += bytes;
    peak = std::max(peak, current);
  }
};

struct Stats {
  /// What callers asked for, over the blocks that they hold.
  Gauge requested;
  /// The size of those blocks, after rounding.
  Gauge allocated;
  /// Freed, and waiting for work on other streams.
  Gauge pending;
  /// Held from the driver.
  Gauge reserved;
  /// Idle, but sharing its segment or page with a block in use, so it cannot be released.
  Gauge split_idle;
  /// The part of `allocated` that is in host memory.
  Gauge overflow;
  /// Host memory held for overflow, in use or kept for the next time. It is not in `reserved`.
  Gauge host_reserved;

  std::uint64_t allocations = 0;
  std::uint64_t frees = 0;
  /// Requests that found the budget spent and had to recover memory.
  std::uint64_t retries = 0;
  /// Requests that were given host memory.
  std::uint64_t overflows = 0;
  /// Requests refused for lack of memory.
  std::uint64_t failures = 0;
};

/// A number, the most it has been since the peaks were reset, and all that was ever added to it.
struct Counter {
  std::size_t current = 0;
  std::size_t peak = 0;
  std::uint64_t added = 0;

  constexpr std::uint64_t removed() const { return added - current; }
};

/// The figures for small blocks, for the rest, or for all. *Held* blocks are the live and the
/// pending ones.
struct BlockStats {
  Counter live_blocks;
  Counter live_bytes;
  Counter held_blocks;
  Counter held_bytes;
  /// What callers asked for, over the held blocks.
  Counter held_requested;
  /// Pages are not counted as segments.
  Counter segments;
  /// The memory that serves these blocks. A page that moves is removed and added again.
  Counter arena_bytes;
};

/// All that a framework needs for statistics of its own, taken at one moment.
struct DetailedStats {
  Stats totals;
  BlockStats all;
  /// Blocks of up to 1 MiB, and those above.
  BlockStats small;
  BlockStats large;
  /// The events `kMemoryObtained`, `kMemoryReleased` and `kBeginCapture` so far.
  std::uint64_t arrivals = 0;
  std::uint64_t departures = 0;
  std::uint64_t captures = 0;
};

}  // namespace caulk
