// Tells how long after the first event of a snapshot each one came.
#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <span>

#include "tools/trace/limits.hpp"
#include "tools/trace/snapshot/snapshot.hpp"

namespace caulk::trace {

class EventClock {
 public:
  EventClock(const Snapshot& whole, const DeviceSnapshot& device)
      : is_converted_(whole.is_converted),
        ticks_per_microsecond_(whole.ticks_per_microsecond),
        start_(device.events.empty() ? 0 : device.events.front().time),
        readings_(device.clock) {}

  // In microseconds, if known. Ask of each event in turn.
  std::optional<std::uint64_t> elapsed_at(const SnapshotEvent& event) {
    if (is_converted_) return take_reading(event.time);
    if (event.time <= start_) return 0;
    // Unsigned, since the difference of two signed times can overflow.
    const auto ticks = static_cast<std::uint64_t>(event.time) - static_cast<std::uint64_t>(start_);
    return std::min(ticks / ticks_per_microsecond_, kLargestNumber);
  }

 private:
  std::optional<std::uint64_t> take_reading(std::int64_t time) {
    std::optional<std::uint64_t> elapsed;
    for (; !readings_.empty() && readings_.front().time <= time; readings_ = readings_.subspan(1))
      elapsed = readings_.front().elapsed_microseconds;
    return elapsed;
  }

  const bool is_converted_;
  const std::uint64_t ticks_per_microsecond_;
  const std::int64_t start_;
  // The readings that the events have not yet reached.
  std::span<const ClockReading> readings_;
};

}  // namespace caulk::trace
