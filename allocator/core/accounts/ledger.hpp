// Every statistic of one allocator, kept once. What is entered here also goes to the recorder.
//
// Only what cannot be derived is stored. Small blocks and all the others are counted apart, as in
// PyTorch's small and large pools, and totals are their sums. A count of frees is what was added
// less what is left.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include "allocator/core/accounts/recorder.hpp"
#include "allocator/core/accounts/volume.hpp"
#include "allocator/core/blocks/heap.hpp"
#include "caulk/error.hpp"
#include "caulk/stats.hpp"

namespace caulk::core {

class Ledger {
 public:
  Ledger(Heap& heap, const Recorder& recorder) : heap_(heap), recorder_(recorder) {}

  // `asked` is the arena that the request was for.
  void enter_allocation(const Block& block, const Arena& asked) {
    with_tally_of(block, [&](Tally& tally) {
      tally.added += Volume::of(block);
      tally.live += Volume::of(block);
      if (tally.live.exceeds(tally.peaks.threshold) || live().exceeds(peaks_.threshold))
          [[unlikely]] {
        update_peaks();
      }
    });
    recorder_.record(Action::kAllocate, block, asked);
  }

  // A free that waits for nothing.
  void enter_free(const Block& block) {
    with_tally_of(block, [&](Tally& tally) { tally.live -= Volume::of(block); });
    recorder_.record(Action::kFree, block, *block.arena);
  }

  // The two ends of a free that waits for other streams.
  void enter_pending_free(const Block& block);
  void enter_finished_free(const Block& block);

  // A segment or a run of pages comes to an arena, or leaves it. A move is one of each.
  void enter_arrival(const Extent& memory, const Arena& arena);
  void enter_departure(const Extent& memory, const Arena& arena);

  // Memory that comes from outside the allocator, or goes back. What a pool's source gives is also
  // entered as a loan.
  void enter_reserved(std::size_t bytes) { reserved_.raise(bytes); }
  void enter_released(std::size_t bytes) { reserved_.current -= bytes; }
  void enter_loan(std::size_t bytes) { on_loan_ += bytes; }
  void enter_repayment(std::size_t bytes) { on_loan_ -= bytes; }

  // Host memory that comes or goes, and the part of a block that is in it.
  void enter_host_reserved(std::size_t bytes) { host_reserved_.raise(bytes); }
  void enter_host_released(std::size_t bytes) { host_reserved_.current -= bytes; }
  void enter_overflow(std::size_t bytes);
  void enter_overflow_freed(std::size_t bytes);

  void enter_retry() { ++retries_; }
  // A request fails. `size` is its size after rounding.
  void enter_refusal(const Shortage& shortage, std::size_t size, const Arena& asked);
  // A request finds no room on the card, which is no failure if it then overflows.
  void enter_shortage(const Shortage& shortage, std::size_t size, const Arena& asked);
  void enter_capture(PoolId pool);

  Volume live() const { return tallies_[0].live + tallies_[1].live; }
  Volume pending() const { return tallies_[0].pending + tallies_[1].pending; }
  std::size_t reserved() const { return reserved_.current; }
  std::size_t on_loan() const { return on_loan_; }
  std::size_t overflow() const { return overflow_.current; }
  std::size_t host_reserved() const { return host_reserved_.current; }
  // The most bytes ever live, which `reset_peaks` does not forget.
  std::size_t live_peak() const { return std::max(earlier_live_peak_, peaks_.live.bytes); }

  Stats stats() const;
  DetailedStats detailed_stats() const;
  void reset_peaks();

  // `loose_bytes` are reserved, on the card or the host, but lie under no block.
  void verify(std::size_t loose_bytes) const;

 private:
  struct Peaks {
    // No peak rises while the live blocks stay within this, so the fast path checks nothing else.
    Volume threshold;
    Volume live;
    // Of the live and pending blocks together.
    Volume held;

    void update(const Volume& now_live, const Volume& now_pending);
    void set_threshold(const Volume& now_pending) { threshold = live.at_most(held - now_pending); }
  };

  // The counts of the small blocks, or of all the larger ones.
  struct Tally {
    Volume added;
    Volume live;
    Peaks peaks;
    Volume pending;
  };

  // The memory in the arenas of small blocks, in the others, or in all.
  struct Holdings {
    Counter segments;
    Counter bytes;
  };

  static constexpr std::size_t kTallies = 2;
  // A block counts by its own size, since it may have been borrowed from another band's arena.
  static std::size_t tally_index(const Block& block) { return block.size > kLargestSmall ? 1 : 0; }
  static std::size_t tally_index(const Arena& arena) { return arena.band != Band::kSmall ? 1 : 0; }
  Tally& tally_of(const Block& block) { return tallies_[tally_index(block)]; }
  // A branch, which the processor can guess. With an index, the counts must wait for the size.
  template <typename Body>
  void with_tally_of(const Block& block, Body body) {
    tally_index(block) == 0 ? body(tallies_[0]) : body(tallies_[1]);
  }
  void update_peaks();
  void set_thresholds(Tally& changed);
  static BlockStats describe(const Tally& tally, const Holdings& holdings);

  std::array<Tally, kTallies> tallies_;
  Peaks peaks_;
  Heap& heap_;
  const Recorder& recorder_;

  std::array<Holdings, kTallies> holdings_by_size_;
  Holdings holdings_;
  Gauge reserved_;
  Gauge host_reserved_;
  Gauge overflow_;
  std::size_t on_loan_ = 0;
  std::size_t pending_peak_ = 0;
  std::size_t earlier_live_peak_ = 0;
  std::uint64_t arrivals_ = 0;
  std::uint64_t departures_ = 0;
  std::uint64_t captures_ = 0;
  std::uint64_t retries_ = 0;
  std::uint64_t refusals_ = 0;
  std::uint64_t overflows_ = 0;
};

}  // namespace caulk::core
