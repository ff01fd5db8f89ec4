#include "allocator/core/accounts/ledger.hpp"

namespace caulk::core {
namespace {

void add_to(Counter& counter, std::size_t amount) {
  counter.added += amount;
  counter.current += amount;
  counter.peak = std::max(counter.peak, counter.current);
}

// The recorder describes memory as it would a block that filled it.
Block as_block(const Extent& memory) { return {.address = memory.begin, .size = memory.size()}; }

}  // namespace

void Ledger::Peaks::update(const Volume& now_live, const Volume& now_pending) {
  live = live.at_least(now_live);
  held = held.at_least(now_live + now_pending);
  set_threshold(now_pending);
}

void Ledger::update_peaks() {
  for (Tally& tally : tallies_) tally.peaks.update(tally.live, tally.pending);
  peaks_.update(live(), pending());
}

void Ledger::set_thresholds(Tally& changed) {
  changed.peaks.set_threshold(changed.pending);
  peaks_.set_threshold(pending());
}

void Ledger::reset_peaks() {
  earlier_live_peak_ = live_peak();
  for (Tally& tally : tallies_) tally.peaks = {};
  peaks_ = {};
  pending_peak_ = pending().bytes;
  update_peaks();
  heap_.reset_stranded_peak();
  for (Gauge* gauge : {&reserved_, &host_reserved_, &overflow_}) gauge->peak = gauge->current;
  for (Holdings* holdings : {&holdings_by_size_[0], &holdings_by_size_[1], &holdings_}) {
    for (Counter* counter : {&holdings->segments, &holdings->bytes})
      counter->peak = counter->current;
  }
}

// Less is live, and no more is held, so none of those peaks can rise.
void Ledger::enter_pending_free(const Block& block) {
  Tally& tally = tally_of(block);
  tally.live -= Volume::of(block);
  tally.pending += Volume::of(block);
  pending_peak_ = std::max(pending_peak_, pending().bytes);
  set_thresholds(tally);
  recorder_.record(Action::kFreePending, block, *block.arena);
}

void Ledger::enter_finished_free(const Block& block) {
  Tally& tally = tally_of(block);
  tally.pending -= Volume::of(block);
  set_thresholds(tally);
  recorder_.record(Action::kFreeDone, block, *block.arena);
}

void Ledger::enter_arrival(const Extent& memory, const Arena& arena) {
  ++arrivals_;
  for (Holdings* holdings : {&holdings_by_size_[tally_index(arena)], &holdings_}) {
    add_to(holdings->segments, arena.rules.is_mapped() ? 0 : 1);
    add_to(holdings->bytes, memory.size());
  }
  recorder_.record(Action::kMemoryObtained, as_block(memory), arena);
}

void Ledger::enter_departure(const Extent& memory, const Arena& arena) {
  ++departures_;
  for (Holdings* holdings : {&holdings_by_size_[tally_index(arena)], &holdings_}) {
    holdings->segments.current -= arena.rules.is_mapped() ? 0 : 1;
    holdings->bytes.current -= memory.size();
  }
  recorder_.record(Action::kMemoryReleased, as_block(memory), arena);
}

void Ledger::enter_overflow(std::size_t bytes) {
  ++overflows_;
  overflow_.raise(bytes);
  recorder_.record({.action = Action::kOverflow, .size = overflow()});
}

void Ledger::enter_overflow_freed(std::size_t bytes) {
  overflow_.current -= bytes;
  recorder_.record({.action = Action::kOverflow, .size = overflow()});
}

void Ledger::enter_refusal(const Shortage& shortage, std::size_t size, const Arena& asked) {
  ++refusals_;
  enter_shortage(shortage, size, asked);
}

void Ledger::enter_shortage(const Shortage& shortage, std::size_t size, const Arena& asked) {
  HistoryEvent event = Recorder::event_for(Action::kOutOfMemory,
                                           {.size = size, .requested = shortage.request}, asked);
  event.shortage = &shortage;
  recorder_.record(event);
}

void Ledger::enter_capture(PoolId pool) {
  ++captures_;
  recorder_.record({.action = Action::kBeginCapture, .pool = pool});
}

Stats Ledger::stats() const {
  const std::uint64_t allocations = tallies_[0].added.blocks + tallies_[1].added.blocks;
  return {.requested = {live().requested, peaks_.live.requested},
          .allocated = {live().bytes, peaks_.live.bytes},
          .pending = {pending().bytes, pending_peak_},
          .reserved = reserved_,
          .split_idle = {heap_.stranded(), heap_.stranded_peak()},
          .overflow = overflow_,
          .host_reserved = host_reserved_,
          .allocations = allocations,
          .frees = allocations - live().blocks,
          .retries = retries_,
          .overflows = overflows_,
          .failures = refusals_};
}

BlockStats Ledger::describe(const Tally& tally, const Holdings& holdings) {
  const auto& [added, live, peaks, pending] = tally;
  const Volume held = live + pending;
  return {.live_blocks = {live.blocks, peaks.live.blocks, added.blocks},
          .live_bytes = {live.bytes, peaks.live.bytes, added.bytes},
          .held_blocks = {held.blocks, peaks.held.blocks, added.blocks},
          .held_bytes = {held.bytes, peaks.held.bytes, added.bytes},
          .held_requested = {held.requested, peaks.held.requested, added.requested},
          .segments = holdings.segments,
          .arena_bytes = holdings.bytes};
}

DetailedStats Ledger::detailed_stats() const {
  const auto& [small, large] = tallies_;
  return {.totals = stats(),
          .all = describe({small.added + large.added, live(), peaks_, pending()}, holdings_),
          .small = describe(small, holdings_by_size_[0]),
          .large = describe(large, holdings_by_size_[1]),
          .arrivals = arrivals_,
          .departures = departures_,
          .captures = captures_};
}

void Ledger::verify(std::size_t loose_bytes) const {
  std::array<Tally, kTallies> found;
  std::array<std::size_t, kTallies> arena_bytes{};
  heap_.for_each_block([&](const Block& block) {
    Tally& tally = found[tally_index(block)];
    if (block.state == BlockState::kLive) tally.live += Volume::of(block);
    if (block.state == BlockState::kPending) tally.pending += Volume::of(block);
    if (block.state != BlockState::kVacant) arena_bytes[tally_index(*block.arena)] += block.size;
  });
  for (std::size_t i = 0; i < kTallies; ++i) {
    const Tally& tally = tallies_[i];
    CAULK_VERIFY(tally.live == found[i].live && tally.pending == found[i].pending);
    CAULK_VERIFY(!tally.live.exceeds(tally.peaks.live));
    CAULK_VERIFY(!(tally.live + tally.pending).exceeds(tally.peaks.held));
    CAULK_VERIFY(holdings_by_size_[i].bytes.current == arena_bytes[i]);
  }
  CAULK_VERIFY(!live().exceeds(peaks_.live) && !(live() + pending()).exceeds(peaks_.held));
  CAULK_VERIFY(holdings_.bytes.current == arena_bytes[0] + arena_bytes[1]);
  CAULK_VERIFY(reserved() + host_reserved() == holdings_.bytes.current + loose_bytes);
  CAULK_VERIFY(on_loan_ <= reserved());
  CAULK_VERIFY(pending().bytes <= pending_peak_);
}

}  // namespace caulk::core
