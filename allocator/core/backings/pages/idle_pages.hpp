// The pages that no block touches, gathered for one request in the order they should be taken.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "absl/functional/function_ref.h"
#include "allocator/core/backings/pages/page_table.hpp"
#include "allocator/core/pools/pool.hpp"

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
  // The free block that it lies in; null if loose.
  Block* run = nullptr;
  Readiness readiness = Readiness::kLoose;
};

// A survey lasts until the heap changes, or the next one begins.
class IdlePages {
 public:
  IdlePages(Heap& heap, Ledger& ledger, Fences& fences, PageTable& table)
      : heap_(heap), ledger_(ledger), fences_(fences), table_(table) {}

  // Starts a survey with nothing on offer.
  void clear();
  // Offers the loose pages and then the idle ones, up to `worst`, whose size `is_wanted`. Among
  // those equally ready, the longest idle come first. With no `taker`, no stream counts as its own.
  void survey(absl::FunctionRef<bool(std::size_t)> is_wanted, const StreamState* taker,
              Readiness worst);

  bool offers(const Page& page) const { return page.offered_in == survey_; }
  // Takes a page off offer. False if it was not on it.
  bool claim(Page& page);
  // In order, claimed ones included.
  std::span<const IdlePage> all() const { return pages_; }

  // Takes surveyed pages out of their free blocks, which ends the survey.
  void evict(std::vector<IdlePage> pages);

 private:
  void offer(const IdlePage& idle);
  void add_runs(const PoolArena& arena, const StreamState* taker, std::vector<IdlePage>& runs);

  Heap& heap_;
  Ledger& ledger_;
  Fences& fences_;
  PageTable& table_;
  std::uint64_t survey_ = 1;
  std::vector<IdlePage> pages_;
};

}  // namespace caulk::core
