// Chooses the addresses for a request that no free block holds.
#pragma once

#include <cstddef>
#include <optional>

#include "allocator/core/backings/pages/idle_pages.hpp"
#include "allocator/core/backings/pages/page_table.hpp"
#include "allocator/core/blocks/arena.hpp"

namespace caulk::core {

struct Placement {
  // The whole pages that the request will touch.
  Extent pages;
  // How many of them must be new, or come off the offer.
  std::size_t draws = 0;
};

struct PlacementQuery {
  const Arena& arena;
  std::size_t size = 0;
  // The most pages that could be drawn.
  std::size_t supply = 0;
  // False during a capture, which forbids the wait before an unmap.
  bool may_unmap = true;
};

// Slides the request through each *hole*, a stretch of free and vacant blocks, to where it costs
// the least driver time. If every place overdraws the supply, gives the one that does so least. It
// never draws more than the request's size in pages. `nullopt` if no hole is large enough.
std::optional<Placement> place(const PlacementQuery& query, const PageTable& table,
                               const IdlePages& idle);

}  // namespace caulk::core
