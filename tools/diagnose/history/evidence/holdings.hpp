// Where the memory that is live at `Run::focus` was made, and what for.
#pragma once

#include <cstddef>
#include <vector>

#include "tools/diagnose/history/evidence/names.hpp"
#include "tools/diagnose/history/evidence/places.hpp"

namespace caulk::diagnose {

struct Holding {
  Place place;
  Site site{};
  std::size_t bytes = 0;
  std::size_t blocks = 0;
};

// Largest first.
std::vector<Holding> holdings_by_place(const Run& run, const BlockFilter& is_wanted);

std::size_t live_bytes(const Run& run, const BlockFilter& is_wanted);
std::size_t bytes_in_role(const Run& run, Role role);
// The live bytes that were made in that phase, with the request if it failed there.
std::size_t need_at(const Run& run, Phase phase);

}  // namespace caulk::diagnose
