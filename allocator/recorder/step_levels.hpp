// The least and the greatest memory in use in each step of a whole run.
#pragma once

#include <algorithm>
#include <cstddef>
#include <vector>

namespace caulk::recorder {

class StepLevels {
 public:
  struct Level {
    std::size_t least = 0;
    std::size_t greatest = 0;

    bool operator==(const Level&) const = default;
  };

  // They take 1 MiB. Beyond so many, each level stands for twice as many steps as before.
  static constexpr std::size_t kMostLevels = 1 << 16;

  void add(std::size_t bytes) {
    live_ += bytes;
    open_.greatest = std::max(open_.greatest, live_);
  }

  void remove(std::size_t bytes) {
    live_ -= bytes;
    open_.least = std::min(open_.least, live_);
  }

  void end_step() {
    if (++steps_ % steps_per_level_ != 0) return;
    levels_.push_back(open_);
    open_ = {live_, live_};
    if (levels_.size() == kMostLevels) join_pairs();
  }

  // Without the steps of a level that is not yet complete.
  const std::vector<Level>& levels() const { return levels_; }
  std::size_t steps_per_level() const { return steps_per_level_; }

 private:
  void join_pairs() {
    for (std::size_t i = 0; i < kMostLevels / 2; ++i) {
      const auto [first, second] = std::pair(levels_[2 * i], levels_[2 * i + 1]);
      levels_[i] = {std::min(first.least, second.least), std::max(first.greatest, second.greatest)};
    }
    levels_.resize(kMostLevels / 2);
    steps_per_level_ *= 2;
  }

  std::size_t live_ = 0;
  Level open_;
  std::size_t steps_ = 0;
  std::size_t steps_per_level_ = 1;
  std::vector<Level> levels_;
};

}  // namespace caulk::recorder
