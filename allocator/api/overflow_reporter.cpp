#include "allocator/api/overflow_reporter.hpp"

#include <system_error>
#include <thread>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "caulk/sizes.hpp"

namespace caulk {

// One step may have a few spells, as its large tensors come and go.
bool OverflowReporter::is_routine() const {
  constexpr std::uint64_t kMostSpellsOfASpike = 5;
  return in_a_row_ > kMostSpellsOfASpike;
}

void OverflowReporter::speak_through(OverflowHooks::Say say) {
  const std::lock_guard lock(mutex_);
  say_.swap(say);
}

void OverflowReporter::on_begin(std::size_t bytes, std::string_view place,
                                std::uint64_t allocations) {
  const std::lock_guard lock(mutex_);
  warning_.clear();
  // About one training step of a large model. A spell that comes later than this is news again.
  constexpr std::uint64_t kAllocationsOfAStep = 50'000;
  in_a_row_ = allocations - allocations_at_end_ <= kAllocationsOfAStep ? in_a_row_ + 1 : 1;
  spells_->current = ++count_;
  began_ = Clock::now();
  if (!say_) return;

  const std::string from = place.empty() ? "" : absl::StrCat(" from ", std::string(place));
  if (!is_routine()) {
    say_(absl::StrCat("GPU ", device_, " is full, so ", format_size(bytes), " of a tensor", from,
                      " is in host memory. Work on it is much slower."));
    warning_ = absl::StrFormat(
        "GPU %d has used host memory for %.0f s without a break, since a tensor%s went there. Any "
        "that stay there stay slow: free them, or clone them once the card has room. If the need "
        "goes on, lower the batch size or look for a leak.",
        device_, std::chrono::duration<double>(long_spell_).count(), from);
  } else if (!std::exchange(has_called_it_routine_, true)) {
    say_(absl::StrCat("GPU ", device_,
                      " needs host memory again and again, so the job is too large for it, and "
                      "slow. Lower the batch size. This is not said again."));
  }
}

void OverflowReporter::on_end(std::size_t most_bytes, std::uint64_t allocations) {
  const std::lock_guard lock(mutex_);
  spells_->current = 0;
  allocations_at_end_ = allocations;
  if (!say_ || is_routine()) return;
  say_(absl::StrFormat("GPU %d no longer uses host memory. That lasted %.1f s, and took up to %s.",
                       device_, std::chrono::duration<double>(Clock::now() - began_).count(),
                       format_size(most_bytes)));
}

// It takes a thread, since a job in its stride never leaves the fast path.
void OverflowReporter::after_request() {
  std::unique_lock lock(mutex_);
  if (warning_.empty() || spells_->has_one_lasted || !say_) return;
  auto warn_if_it_lasts = [spells = spells_, spell = count_, wait = long_spell_, say = say_,
                           line = std::exchange(warning_, "")] {
    std::this_thread::sleep_for(wait);
    if (spells->current == spell && !spells->has_one_lasted.exchange(true)) say(line);
  };
  lock.unlock();
  try {
    std::thread(std::move(warn_if_it_lasts)).detach();
  } catch (const std::system_error&) {
    // The request has been served, and the user has had the first line.
    return;
  }
}

}  // namespace caulk
