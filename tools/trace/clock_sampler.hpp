// Keeps an evenly spaced sample of the ops' times, however many there turn out to be.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <utility>
#include <vector>

namespace caulk::trace {

class ClockSampler {
 public:
  // The index of an op, and microseconds since the first event.
  using Point = std::pair<std::size_t, std::uint64_t>;

  // The ops must ascend. Threads can stamp their events out of order, so the times need not.
  void add(std::size_t op, std::uint64_t microseconds) {
    latest_ = {op, std::max(microseconds, latest_.second)};
    // The stride is a power of two.
    if ((offered_++ & (stride_ - 1)) != 0) return;
    points_.push_back(latest_);
    if (points_.size() > kMostPoints) halve();
  }

  // The sample, which has the first point and the last. Empty if no time passed, as when no event
  // had one.
  std::vector<Point> finish() && {
    if (latest_.second == 0) return {};
    if (points_.back() == latest_ || points_.size() == kMostPoints) points_.pop_back();
    points_.push_back(latest_);
    return std::move(points_);
  }

 private:
  // Even half as many points give one for each pixel of a chart.
  static constexpr std::size_t kMostPoints = 4096;

  void halve() {
    const std::size_t kept = (points_.size() + 1) / 2;
    for (std::size_t i = 0; i < kept; ++i) points_[i] = points_[2 * i];
    points_.resize(kept);
    stride_ *= 2;
  }

  std::vector<Point> points_;
  Point latest_;
  std::size_t offered_ = 0;
  std::size_t stride_ = 1;
};

}  // namespace caulk::trace
