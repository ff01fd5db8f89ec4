#include "allocator/core/backings/pages/idle_pages.hpp"

#include <algorithm>

namespace caulk::core {

void IdlePages::survey(const Survey& survey) {
  runs_.refresh();
  survey_ = survey;
  offered_.clear();
  offered_bytes_ = 0;
  extra_pages_ = 0;
  busy_queues_.clear();
  polled_.clear();

  for (const PageHandle handle : table_.loose()) {
    if (!offer({.page = &table_.page(handle)})) return;
  }
  if (survey.least_ready == Readiness::kLoose) return;
  offer_ready_runs(Ownership::kLeftover);
  if (!survey.wants_leftovers_only) offer_ready_runs(Ownership::kCached);
  if (survey.least_ready != Readiness::kBusy) return;
  for (const Queue& queue : busy_queues_) {
    runs_.for_each_run(queue.ownership, *queue.stream, [&](const IdleRun& run) {
      if (run.freed_at < queue.busy_from) return true;
      // It may have been seen to finish since, as foreign streams all share their fences.
      const std::optional<Readiness> readiness = readiness_of(run);
      return readiness && offer_run(run, *readiness);
    });
  }
}

bool IdlePages::has_any(bool leftovers_only) {
  runs_.refresh();
  return !table_.loose().empty() || runs_.has_any(Ownership::kLeftover) ||
         (!leftovers_only && runs_.has_any(Ownership::kCached));
}

bool IdlePages::wants_more() const {
  // Pages differ in size, so a few more than enough give the last gap a chance of an exact fit.
  // Hundreds more save no driver time.
  constexpr std::size_t kExtraPages = 32;
  return extra_pages_ < kExtraPages;
}

bool IdlePages::offer(const IdlePage& idle) {
  if (offered_bytes_ >= survey_.bytes) ++extra_pages_;
  offered_bytes_ += idle.page->size;
  offered_.push_back(idle);
  return wants_more();
}

// From the top, since requests take from the bottom.
bool IdlePages::offer_run(const IdleRun& run, Readiness readiness) {
  for (auto mapping = table_.mappings().lower_bound(run.pages.end);
       wants_more() && mapping != table_.mappings().begin() &&
       (--mapping)->first >= run.pages.begin;) {
    offer({mapping->second.page, run.stream, run.freed_at, readiness, run.ownership});
  }
  return wants_more();
}

void IdlePages::offer_ready_runs(Ownership ownership) {
  if (survey_.taker != nullptr && !offer_ready_runs({ownership, survey_.taker})) return;
  runs_.for_each_stream(ownership, [&](StreamState& stream) {
    return &stream == survey_.taker || offer_ready_runs({ownership, &stream});
  });
}

// A stream works in order, so once one of its runs is busy, all the later ones are too.
bool IdlePages::offer_ready_runs(const Queue& queue) {
  runs_.for_each_run(queue.ownership, *queue.stream, [&](const IdleRun& run) {
    const std::optional<Readiness> readiness = readiness_of(run);
    if (readiness.value_or(Readiness::kBusy) == Readiness::kBusy) {
      busy_queues_.push_back({queue.ownership, queue.stream, run.freed_at});
    }
    return readiness && *readiness != Readiness::kBusy && offer_run(run, *readiness);
  });
  return wants_more();
}

// A stream that cannot be given a fence keeps its pages.
std::optional<Readiness> IdlePages::readiness_of(const IdleRun& run) {
  if (run.stream == survey_.taker) return Readiness::kOwnStream;
  if (has_finished(*run.stream, run.freed_at)) return Readiness::kFinished;
  return survey_.fencer->place(*run.stream, run.freed_at) ? std::optional(Readiness::kBusy)
                                                          : std::nullopt;
}

// It asks the driver about each stream once in a survey.
bool IdlePages::has_finished(StreamState& stream, Tick freed_at) {
  if (survey_.fencer->is_known_finished(stream, freed_at)) return true;
  return polled_.insert(&stream).second && survey_.fencer->has_finished(stream, freed_at);
}

std::optional<IdlePage> IdlePages::look_up(Page& page) {
  if (page.is_loose()) return IdlePage{.page = &page};
  const IdleRun* const run =
      survey_.least_ready == Readiness::kLoose ? nullptr : runs_.find(page.home);
  if (run == nullptr) return std::nullopt;
  const std::optional<Readiness> readiness = readiness_of(*run);
  if (!readiness || *readiness > survey_.least_ready) return std::nullopt;
  return IdlePage{&page, run->stream, run->freed_at, *readiness, run->ownership};
}

// A page has been used at its home, and at each of its spares.
bool IdlePages::holds_for_each_use(const IdlePage& idle,
                                   absl::FunctionRef<bool(StreamState&, Tick)> test) const {
  return std::ranges::all_of(idle.page->addresses, [&](Address address) {
    if (address == idle.page->home) return test(*idle.stream, idle.freed_at);
    const Mapping& spare = table_.mappings().at(address);
    return test(*spare.stream, spare.left_at);
  });
}

bool IdlePages::is_finished(const IdlePage& idle) {
  return holds_for_each_use(idle,
                            [&](StreamState& stream, Tick at) { return has_finished(stream, at); });
}

bool IdlePages::can_wait_for(const IdlePage& idle) {
  return holds_for_each_use(
      idle, [&](StreamState& stream, Tick at) { return survey_.fencer->place(stream, at); });
}

void IdlePages::evict(std::vector<IdlePage> pages) {
  std::erase_if(pages, [](const IdlePage& each) { return each.page->is_loose(); });
  if (pages.empty()) return;
  runs_.refresh();
  // Downwards, because a split leaves the lower part in the run's own node.
  std::ranges::sort(pages, std::greater(), [](const IdlePage& each) { return each.page->home; });
  for (auto top = pages.begin(); top != pages.end();) {
    const IdleRun* const run = runs_.find(top->page->home);
    CAULK_CHECK(run != nullptr);
    Extent extent{top->page->extent().end, top->page->extent().end};
    for (; top != pages.end() && top->page->extent().end == extent.begin; ++top) {
      extent.begin = top->page->home;
      table_.leave_home(*top->page, run->freed_at);
    }
    if (run->ownership == Ownership::kLeftover) table_.abandon_spares(extent);
    ledger_.enter_departure(extent, *run->block->arena);
    heap_.vacate(run->block, extent);
  }
}

}  // namespace caulk::core
