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

  std::uint64_t allocations = 0;
  std::uint64_t frees = 0;
  /// Requests that found the budget spent and had to recover memory.
  std::uint64_t retries = 0;
  /// Requests refused for lack of memory.
  std::uint64_t failures = 0;
};

}  // namespace caulk
