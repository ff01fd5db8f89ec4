// Tells the user of each *spell* of overflow: from the first live block in host memory to the last.
#pragma once

#include <atomic>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

#include "caulk/overflow.hpp"

namespace caulk::core {

class OverflowReporter {
 public:
  using Clock = std::chrono::steady_clock;
  // Far longer than one step, even at the speed of the bus.
  static constexpr Clock::duration kLongSpell = std::chrono::minutes(1);

  explicit OverflowReporter(int device, Clock::duration long_spell = kLongSpell)
      : device_(device), long_spell_(long_spell) {}
  OverflowReporter(const OverflowReporter&) = delete;
  OverflowReporter& operator=(const OverflowReporter&) = delete;
  ~OverflowReporter() { spells_->current = 0; }

  void speak_through(OverflowHooks::Say say) { say_ = std::move(say); }

  // `allocations` counts them from the start. `place` may be empty.
  void begin(std::size_t bytes, std::string_view place, std::uint64_t allocations);
  void end(std::size_t most_bytes, std::uint64_t allocations);

 private:
  // A thread that waits to see whether a spell lasts may outlive the allocator.
  struct Spells {
    // Counts from 1, and is 0 between spells.
    std::atomic<std::uint64_t> current{0};
    std::atomic<bool> has_one_lasted{false};
  };

  bool is_routine() const;
  void warn_if_it_lasts(std::string_view from);

  const int device_;
  const Clock::duration long_spell_;
  OverflowHooks::Say say_ = OverflowHooks().say;
  const std::shared_ptr<Spells> spells_ = std::make_shared<Spells>();
  std::uint64_t count_ = 0;
  std::uint64_t in_a_row_ = 0;
  std::uint64_t allocations_at_end_ = 0;
  bool has_called_it_routine_ = false;
  Clock::time_point began_;
};

}  // namespace caulk::core
