// overflow=SIZE: spans that begin with all that the card has left, and end in host memory.
//
// Its arenas are apart from those that requests look in, so a freed host page is never handed out
// in place of the card's memory. A span goes whole, as a segment does.
#pragma once

#include <cstddef>
#include <map>
#include <vector>

#include "allocator/core/accounts/budget.hpp"
#include "allocator/core/backings/overflow/host_pages.hpp"
#include "allocator/core/pools/pool.hpp"
#include "allocator/core/streams/fences.hpp"

namespace caulk::core {

class OverflowBacking final : public Backing {
 public:
  OverflowBacking(Device& device, Heap& heap, Ledger& ledger, const Budget& budget,
                  std::size_t granularity, std::size_t limit);

  SplitRules rules_for(Band band) const override;
  Block* grow(PoolArena& arena, std::size_t size, Fencer* fencer) override;
  // It keeps the host's pages, for the next shortfall.
  bool release_idle(Sweep sweep, Fencer& fencer) override;
  void enable_peer_access(int peer) override;
  void release_all() override;
  std::size_t verify() const override;

  void release_kept_pages() { host_.release_kept(); }
  std::size_t limit() const { return host_.limit(); }
  // Of a block in one of its arenas.
  std::size_t bytes_on_host(const Block& block) const;

 private:
  // It is built and taken apart one driver call at a time, so one that fails loses nothing.
  struct Range {
    Extent addresses;
    // In address order, and so the card's first.
    std::vector<Slab> pages{};
    std::size_t on_card = 0;
    std::size_t filled = 0;
    // False while the last page is yet to be mapped, or has been unmapped.
    bool is_last_mapped = true;
    // Otherwise it is a remnant, which the next release takes apart.
    bool is_span = false;
  };

  bool fill(Range& range);
  void add_page(Range& range, const Slab& page);
  void take_apart(Range& range);
  bool take_apart_remnants();

  Device& device_;
  Heap& heap_;
  Ledger& ledger_;
  const Budget& budget_;
  const std::size_t unit_;
  HostPages host_;
  std::vector<int> accessors_;
  // By their starts.
  std::map<Address, Range> ranges_;
};

}  // namespace caulk::core
