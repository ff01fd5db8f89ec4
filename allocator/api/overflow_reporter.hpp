// Tells the user of each spell of overflow.
#pragma once

#include <atomic>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <mutex>
#include <string>
#include <string_view>

#include "allocator/core/engine/spell_listener.hpp"
#include "caulk/overflow.hpp"

namespace caulk {

class OverflowReporter final : public core::SpellListener {
 public:
  using Clock = std::chrono::steady_clock;
  // Far longer than one step, even at the speed of the bus.
  static constexpr Clock::duration kLongSpell = std::chrono::minutes(1);

  explicit OverflowReporter(int device, Clock::duration long_spell = kLongSpell)
      : device_(device), long_spell_(long_spell) {}
  ~OverflowReporter() override { spells_->current = 0; }

  void speak_through(OverflowHooks::Say say);

  void on_begin(std::size_t bytes, std::string_view place, std::uint64_t allocations) override;
  void on_end(std::size_t most_bytes, std::uint64_t allocations) override;
  void after_request() override;

 private:
  // A thread that waits to see whether a spell lasts may outlive the allocator.
  struct Spells {
    // Counts from 1, and is 0 between spells.
    std::atomic<std::uint64_t> current{0};
    std::atomic<bool> has_one_lasted{false};
  };

  bool is_routine() const;

  const int device_;
  const Clock::duration long_spell_;
  std::mutex mutex_;
  OverflowHooks::Say say_ = OverflowHooks().say;
  const std::shared_ptr<Spells> spells_ = std::make_shared<Spells>();
  std::uint64_t count_ = 0;
  std::uint64_t in_a_row_ = 0;
  std::uint64_t allocations_at_end_ = 0;
  bool has_called_it_routine_ = false;
  Clock::time_point began_;
  // What to say if the latest spell lasts, until a thread has been started to watch it.
  std::string warning_;
};

}  // namespace caulk
