// The physical pages that the allocator holds, and every address that each is mapped at.
//
// A page has at most one *home*: the address where blocks may use it. Its other mappings are
// *spares*, left from earlier homes so that moving back needs no driver call. A page with no home
// is *loose*, and no stream is using it. Every driver call goes from one such state to another, so
// a call that fails leaves nothing to undo and nothing lost.
#pragma once

#include <cstddef>
#include <utility>
#include <vector>

#include "absl/container/btree_map.h"
#include "absl/container/btree_set.h"
#include "absl/container/inlined_vector.h"
#include "absl/container/node_hash_map.h"
#include "allocator/core/accounts/ledger.hpp"
#include "allocator/core/streams/fences.hpp"
#include "caulk/error.hpp"

namespace caulk::core {

struct Page {
  PageHandle handle{};
  std::size_t size = 0;
  // Null while loose.
  Address home{};
  absl::InlinedVector<Address, 2> addresses{};
  // Belongs to IdlePages.
  std::uint64_t offered_in = 0;
};

struct Mapping {
  Page* page = nullptr;
  StreamState* stream = nullptr;
  // For a spare: the last free of a block at this address.
  Tick left_at{};
  // How many of the accessors, from the first, can reach it.
  std::size_t grants = 0;
};

class PageTable {
 public:
  using Mappings = absl::btree_map<Address, Mapping>;

  PageTable(Device& device, Ledger& ledger, Fences& fences)
      : device_(device), ledger_(ledger), fences_(fences), accessors_{device.ordinal()} {}

  // A loose page, or null on a full card.
  Page* create(std::size_t size);
  // Takes a loose page. False where a capture forbids the wait for one of its spares.
  bool release(Page& page);

  // Makes `address` a spare of `page`, in place of any other page's.
  void map(Address address, Page& page, StreamState& stream);
  // Lets every accessor reach a fully mapped range.
  void grant(Address begin, Address end);
  // Lets another device reach every page in `spans`, and all that are mapped later.
  void add_accessor(int device, const Heap::Spans& spans);

  // These two make no driver call. Between them, the caller answers for the page's pending work.
  void leave_home(Page& page, Tick freed_at);
  void make_home(Address address);

  // Unmaps the oldest spares down to `most`, passing over those whose work is not known to be over.
  void trim_spares(std::size_t most);
  // Whether releasing the page would need no wait for any of its spares.
  bool are_spares_finished(const Page& page) const;

  // Everything, in use or not. The device is idle.
  void release_all();

  const Mappings& mappings() const { return mappings_; }
  const absl::btree_set<PageHandle>& loose() const { return loose_; }
  Page& page(PageHandle handle) { return pages_.at(handle); }
  std::size_t page_count() const { return pages_.size(); }
  std::size_t spare_count() const { return spares_.size(); }

  // Returns the bytes in loose pages.
  std::size_t verify() const;

 private:
  bool wait_and_unmap(Address spare);
  void unmap(Address spare);

  Device& device_;
  Ledger& ledger_;
  Fences& fences_;
  std::vector<int> accessors_;
  absl::node_hash_map<PageHandle, Page> pages_;
  absl::btree_set<PageHandle> loose_;
  Mappings mappings_;
  // Oldest first.
  absl::btree_set<std::pair<Tick, Address>> spares_;
};

}  // namespace caulk::core
