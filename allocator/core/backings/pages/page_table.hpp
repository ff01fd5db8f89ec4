// The physical pages that the allocator holds, and every address that each is mapped at.
//
// A page has at most one *home*: the address where blocks may use it. Its other mappings are
// *spares*, left from earlier homes so that moving back needs no driver call. A page with no home
// is *loose*, and no stream is using it. Every driver call goes from one such state to another, so
// a call that fails leaves nothing to undo and nothing lost.
#pragma once

#include <cstddef>
#include <cstdint>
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

  bool is_loose() const { return home == Address{}; }
  Extent extent() const { return {home, home + size}; }
  bool lies_under(const Extent& block) const {
    return !is_loose() && home < block.end && block.begin < home + size;
  }
};

struct Mapping {
  Page* page = nullptr;
  StreamState* stream = nullptr;
  // For a spare: the last free of a block at this address.
  Tick left_at{};
  // How many of the accessors, from the first, can reach it.
  std::size_t grants = 0;
  // For a spare: its place in the queue to be unmapped.
  std::uint64_t turn = 0;
};

inline Extent extent_of(const std::pair<const Address, Mapping>& mapping) {
  return {mapping.first, mapping.first + mapping.second.page->size};
}

class PageTable {
 public:
  using Mappings = absl::btree_map<Address, Mapping>;

  PageTable(Device& device, Ledger& ledger)
      : device_(device), ledger_(ledger), accessors_{device.ordinal()} {}

  // A loose page, or null on a full card.
  Page* create(std::size_t size);
  // Takes a loose page that has no spares.
  void release(Page& page);

  // Waits for the work on each of the page's spares, and unmaps it.
  void unmap_spares_of(Page& page, Fencer& fencer);
  // Waits for the work on the spares that lie where `page` is to be mapped, and unmaps them.
  void make_way(Address address, const Page& page, Fencer& fencer);

  // Makes `address` a spare of `page`. Nothing else may be mapped there.
  void map(Address address, Page& page, StreamState& stream);
  // Lets every accessor reach a fully mapped range.
  void grant(Address begin, Address end);
  // Lets another device reach every page in `spans`, and all that are mapped later.
  void add_accessor(int device, const Heap::Spans& spans);

  // Makes the page loose, with no driver call. The caller answers for its pending work.
  void leave_home(Page& page, Tick freed_at);
  // Turns a loose page's spare into its home, with no driver call.
  void make_home(Address address);

  // Marks the spares at these vacant addresses as of no more use, since their pool is released.
  void abandon_spares(const Extent& vacant);
  // Unmaps the abandoned spares, and the oldest others down to `most`. It passes over those whose
  // work is not known to be over, and stops when it has met `patience` of them.
  void trim_spares(std::size_t most, std::size_t patience, Fencer& fencer);
  // The addresses that have been unmapped since the last call.
  std::vector<Address> take_unmapped() { return std::exchange(unmapped_, {}); }

  // Everything, in use or not. The device is idle.
  void release_all();

  const Mappings& mappings() const { return mappings_; }
  // The first mapping that ends above `address`.
  Mappings::const_iterator first_mapping_from(Address address) const;
  const absl::btree_set<PageHandle>& loose() const { return loose_; }
  Page& page(PageHandle handle) { return pages_.at(handle); }
  std::size_t page_count() const { return pages_.size(); }

  // Returns the bytes in loose pages.
  std::size_t verify() const;

 private:
  // By their turns.
  using SpareQueue = absl::btree_map<std::uint64_t, Address>;

  void enqueue(Address spare, SpareQueue& queue);
  void dequeue(const Mapping& spare);
  void trim(SpareQueue& queue, std::size_t most, std::size_t patience, Fencer& fencer);
  void wait_and_unmap(Address spare, Fencer& fencer);
  void unmap(Address spare);

  Device& device_;
  Ledger& ledger_;
  std::vector<int> accessors_;
  absl::node_hash_map<PageHandle, Page> pages_;
  absl::btree_set<PageHandle> loose_;
  Mappings mappings_;
  SpareQueue spares_;
  SpareQueue abandoned_;
  std::uint64_t last_turn_ = 0;
  std::vector<Address> unmapped_;
};

}  // namespace caulk::core
