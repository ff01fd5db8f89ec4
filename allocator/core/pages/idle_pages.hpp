// The pages that no block touches, gathered for one request in the order they should be taken.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "absl/functional/function_ref.h"
#include "allocator/core/pages/page_table.hpp"
#include "allocator/core/parts.hpp"

namespace caulk::core {

// What taking a page for a stream involves, from least to most.
enum class Standing : std::uint8_t {
  kLoose,
  kOwnStream,
  kFinished,
  // The taker must wait for another stream.
  kBusy,
};

struct IdlePage {
  Page* page = nullptr;
  // The free block that it lies in; null if loose.
  Block* run = nullptr;
  Standing standing = Standing::kLoose;
};

// A survey lasts until the heap changes, or the next one begins.
class IdlePages {
 public:
  IdlePages(Parts& parts, PageTable& table) : parts_(parts), table_(table) {}

  // Starts a survey with nothing on offer.
  void clear();
  // Offers the loose pages and then the idle ones, up to `worst`, whose size `is_wanted`. Within a
  // standing, the longest idle come first. With no `taker`, no stream counts as its own.
  void survey(absl::FunctionRef<bool(std::size_t)> is_wanted, const StreamState* taker,
              Standing worst);

  bool offers(const Page& page) const { return page.offered_in == survey_; }
  // Takes a page off offer. False if it was not on it.
  bool claim(Page& page);
  // In order, claimed ones included.
  std::span<const IdlePage> all() const { return pages_; }

  // Takes surveyed pages out of their free blocks, which ends the survey.
  void evict(std::vector<IdlePage> pages);

 private:
  void offer(const IdlePage& idle);
  void add_runs(const Arena& arena, const StreamState* taker, std::vector<IdlePage>& runs);

  Parts& parts_;
  PageTable& table_;
  std::uint64_t survey_ = 1;
  std::vector<IdlePage> pages_;
};

}  // namespace caulk::core
