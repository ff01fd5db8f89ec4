// Where the memory that is live at `Run::focus` was made, and what for.
#pragma once

#include <cstddef>
#include <utility>
#include <vector>

#include "tools/diagnose/evidence/names.hpp"
#include "tools/diagnose/evidence/places.hpp"

namespace caulk::diagnose {

struct Holding {
  Place place;
  Site site{};
  std::size_t bytes = 0;
  std::size_t blocks = 0;
};

// Both give the largest first.
std::vector<Holding> holdings_by_place(const Run& run, const BlockFilter& is_wanted);
std::vector<std::pair<Role, std::size_t>> bytes_by_role(const Run& run);

std::size_t live_bytes(const Run& run, const BlockFilter& is_wanted);
std::size_t bytes_in_role(const Run& run, Role role);
// With the request, if it failed there.
std::size_t need_at(const Run& run, Landmark landmark);

}  // namespace caulk::diagnose
