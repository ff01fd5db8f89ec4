// backing=pages: spans are bare addresses, and idle pages move to wherever a request needs them.
#pragma once

#include <cstddef>
#include <vector>

#include "allocator/core/backing.hpp"
#include "allocator/core/pages/address_space.hpp"
#include "allocator/core/pages/idle_pages.hpp"
#include "allocator/core/pages/page_table.hpp"
#include "allocator/core/pages/placement.hpp"
#include "allocator/core/parts.hpp"

namespace caulk::core {

class PageBacking final : public Backing {
 public:
  PageBacking(Parts& parts, std::size_t granularity);

  SplitRules rules_for(Band band) const override;
  // Also moves the pages that need no wait.
  Block* grow(Arena& arena, std::size_t size) override;
  Block* reuse_idle(Arena& arena, std::size_t size) override;
  bool release_some(std::size_t size) override;
  bool release_idle() override;
  void release_all() override;

  void enable_peer_access(int peer) { table_.add_accessor(peer); }
  // Returns the bytes held in pages that lie under no block.
  std::size_t verify() const;

 private:
  // An address of the placement that has no page yet, and the page that it gets.
  struct Move {
    Address address{};
    Page* page = nullptr;
  };

  Block* serve(Arena& arena, std::size_t size, Standing worst);
  Block* plan_and_move(Arena& arena, std::size_t size, Standing worst);
  Placement choose_place(const PlacementQuery& query, Arena& arena);
  std::vector<Move> claim_pages_in_place(const Extent& pages, std::size_t page_size);
  bool find_other_pages(std::vector<Move>& moves, std::size_t page_size, std::size_t may_create);
  Block* move(Arena& arena, const Extent& pages, const std::vector<Move>& moves);
  std::size_t release(std::size_t bytes, std::size_t kept_size, bool all_or_nothing);
  void tidy();

  Parts& parts_;
  const std::size_t small_page_;
  const std::size_t large_page_;
  PageTable table_{parts_};
  AddressSpace addresses_{parts_};
  IdlePages idle_{parts_, table_};
};

}  // namespace caulk::core
