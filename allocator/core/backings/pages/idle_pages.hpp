// The pages that no block touches, gathered for one request in the order they should be taken.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "allocator/core/backings/pages/idle_runs.hpp"
#include "allocator/core/backings/pages/page_table.hpp"

namespace caulk::core {

// How ready an idle page is for the stream that wants it, from most to least.
enum class Readiness : std::uint8_t {
  // No stream is using it.
  kLoose,
  // The taker used it last, and its work runs in order.
  kOwnStream,
  // Another stream used it, and is known to be done.
  kFinished,
  // The taker must wait for another stream.
  kBusy,
};

struct IdlePage {
  Page* page = nullptr;
  // The stream that used it last, and when; null if it is loose.
  StreamState* stream = nullptr;
  Tick freed_at{};
  Readiness readiness = Readiness::kLoose;
  Ownership ownership = Ownership::kLeftover;
};

struct Survey {
  // It may be null if only loose pages are wanted.
  Fencer* fencer = nullptr;
  // With none, no stream counts as the taker's own.
  StreamState* taker = nullptr;
  // The least ready page that may be offered.
  Readiness least_ready = Readiness::kBusy;
  // The survey stops a few pages after it has found this much.
  std::size_t bytes = kUnlimited;
  bool wants_leftovers_only = false;
};

// A survey lasts until the heap changes, or the next one begins.
class IdlePages {
 public:
  IdlePages(Heap& heap, Ledger& ledger, PageTable& table)
      : heap_(heap), ledger_(ledger), table_(table) {}

  bool has_any(bool leftovers_only);
  void survey(const Survey& survey);

  // The loose pages, the leftovers, the cached ones, and last the busy ones. In each group the
  // taker's own come first, and the longest idle.
  std::span<const IdlePage> offered() const { return offered_; }
  // Whether the survey passed over pages because their stream was busy, or out of reach.
  bool saw_busy_pages() const { return !busy_queues_.empty(); }
  // Any page that the survey could have offered, had it gone on.
  std::optional<IdlePage> look_up(Page& page);
  // Whether the page could go back to the driver with no wait.
  bool is_finished(const IdlePage& idle);
  // Whether it could after one. It cannot if a stream that has used it can take no fence.
  bool can_wait_for(const IdlePage& idle);

  // Takes idle pages out of their free blocks, which ends the survey.
  void evict(std::vector<IdlePage> pages);

  void verify() const { runs_.verify(); }

 private:
  struct Queue {
    Ownership ownership = Ownership::kCached;
    StreamState* stream = nullptr;
    // Where its runs begin to be busy.
    Tick busy_from{};
  };

  bool wants_more() const;
  bool offer(const IdlePage& idle);
  bool offer_run(const IdleRun& run, Readiness readiness);
  void offer_ready_runs(Ownership ownership);
  bool offer_ready_runs(const Queue& queue);
  std::optional<Readiness> readiness_of(const IdleRun& run);
  bool has_finished(StreamState& stream, Tick freed_at);
  bool holds_for_each_use(const IdlePage& idle,
                          absl::FunctionRef<bool(StreamState&, Tick)> test) const;

  Heap& heap_;
  Ledger& ledger_;
  PageTable& table_;
  IdleRuns runs_{heap_};

  Survey survey_;
  std::vector<IdlePage> offered_;
  std::size_t offered_bytes_ = 0;
  std::size_t extra_pages_ = 0;
  std::vector<Queue> busy_queues_;
  absl::flat_hash_set<const StreamState*> polled_;
};

}  // namespace caulk::core
