// Finds the memory for a placement. It only decides: no page is made, moved or released here.
#pragma once

#include <cstddef>
#include <vector>

#include "allocator/core/accounts/budget.hpp"
#include "allocator/core/backings/pages/idle_pages.hpp"
#include "allocator/core/backings/pages/page_cutter.hpp"
#include "allocator/core/backings/pages/placement.hpp"

namespace caulk::core {

struct Plan {
  std::vector<Move> moves;
  // Idle pages of the wrong size. They are released first, so that the new pages can be made.
  std::vector<IdlePage> scrap{};
  std::vector<Extent> new_pages{};
  // Whether the host must wait for a stream before the scrap can go.
  bool waits = false;
  // The bytes that could not be found. If there are any, the rest of the plan means nothing.
  std::size_t shortfall = 0;
};

// `idle` holds the survey that the placement was made with.
Plan plan_pages(const Miss& miss, const Placement& placement, const Room& room,
                const PageCutter& cutter, IdlePages& idle);

}  // namespace caulk::core
