// backing=pages: spans are bare addresses, and idle pages move to wherever a request needs them.
#pragma once

#include <cstddef>
#include <vector>

#include "allocator/core/accounts/budget.hpp"
#include "allocator/core/backings/pages/address_space.hpp"
#include "allocator/core/backings/pages/idle_pages.hpp"
#include "allocator/core/backings/pages/page_cutter.hpp"
#include "allocator/core/backings/pages/page_table.hpp"
#include "allocator/core/backings/pages/plan.hpp"
#include "allocator/core/streams/fences.hpp"

namespace caulk::core {

class PageBacking final : public Backing {
 public:
  PageBacking(Device& device, Heap& heap, Ledger& ledger, Budget& budget, const PageCutter& cutter);

  SplitRules rules_for(Band band) const override;
  // Also moves the pages that need no wait.
  Block* grow(PoolArena& arena, std::size_t size, Fencer* fencer) override;
  Block* reuse_idle(PoolArena& arena, std::size_t size, Fencer& fencer) override;
  bool drain_pools(Fencer& fencer) override;
  bool release_some(std::size_t size, Fencer& fencer) override;
  bool release_idle(Sweep sweep, Fencer& fencer) override;
  bool reuses_all_idle() const override { return true; }
  void note_new_state(const PoolArena& arena) override;
  void enable_peer_access(int peer) override { table_.add_accessor(peer, heap_.spans()); }
  void release_all() override;
  std::size_t verify() const override;

 private:
  Block* serve(const Miss& miss);
  Block* plan_and_carry_out(const Miss& miss);
  std::size_t least_new_memory(const Miss& miss) const;
  Plan make_plan(const Miss& miss, const Room& room);
  bool has_hidden_room(std::size_t bytes);
  Block* carry_out(Plan plan, const Miss& miss);
  Block* move(std::vector<Move> moves, const Miss& miss);
  bool release(const Survey& survey);
  void release_pages(const std::vector<IdlePage>& pages, Fencer& fencer);
  void trim_mappings(Fencer& fencer);

  Heap& heap_;
  Ledger& ledger_;
  Budget& budget_;
  PageCutter cutter_;
  PageTable table_;
  AddressSpace addresses_;
  IdlePages idle_{heap_, ledger_, table_};
  bool may_have_draining_pools_ = false;
};

}  // namespace caulk::core
