// backing=pages: spans are bare addresses, and idle pages move to wherever a request needs them.
#pragma once

#include <cstddef>
#include <vector>

#include "allocator/core/accounts/budget.hpp"
#include "allocator/core/backings/pages/address_space.hpp"
#include "allocator/core/backings/pages/idle_pages.hpp"
#include "allocator/core/backings/pages/page_table.hpp"
#include "allocator/core/backings/pages/placement.hpp"
#include "allocator/core/streams/stream_table.hpp"

namespace caulk::core {

struct PageSizes {
  std::size_t small = 0;
  std::size_t large = 0;
};

// Both are multiples of the driver's `granularity`.
PageSizes page_sizes_for(const Options& options, const Budget& budget, std::size_t granularity);

class PageBacking final : public Backing {
 public:
  PageBacking(Device& device, Heap& heap, Ledger& ledger, const Budget& budget, Fences& fences,
              StreamTable& streams, PageSizes sizes);

  SplitRules rules_for(Band band) const override;
  // Also moves the pages that need no wait.
  Block* grow(PoolArena& arena, std::size_t size) override;
  Block* reuse_idle(PoolArena& arena, std::size_t size) override;
  bool drain_pools() override;
  bool release_some(std::size_t size) override;
  bool release_idle() override;
  bool reuses_all_idle() const override { return true; }
  void enable_peer_access(int peer) override { table_.add_accessor(peer, heap_.spans()); }
  void release_all() override;
  std::size_t verify() const override;

 private:
  // An address of the placement that has no page yet, and the page that it gets.
  struct Move {
    Address address{};
    Page* page = nullptr;
  };

  Block* serve(PoolArena& arena, std::size_t size, Readiness worst);
  Block* plan_and_move(PoolArena& arena, std::size_t size, Readiness worst);
  Placement choose_place(const PlacementQuery& query, PoolArena& arena);
  std::vector<Move> claim_pages_in_place(const Extent& pages, std::size_t page_size);
  bool find_other_pages(std::vector<Move>& moves, std::size_t page_size, std::size_t may_create);
  Block* move(PoolArena& arena, const Extent& pages, const std::vector<Move>& moves);
  std::size_t release(std::size_t bytes, std::size_t kept_size, bool all_or_nothing);
  void trim_mappings();

  Heap& heap_;
  Ledger& ledger_;
  const Budget& budget_;
  Fences& fences_;
  StreamTable& streams_;
  const PageSizes sizes_;
  PageTable table_;
  AddressSpace addresses_;
  IdlePages idle_{heap_, ledger_, fences_, table_};
};

}  // namespace caulk::core
