// Where reserved memory is at one moment, and which blocks hold free space in place.
#pragma once

#include <vector>

#include "tools/diagnose/diagnosis.hpp"
#include "tools/diagnose/run.hpp"

namespace caulk::diagnose {

struct Occupancy {
  Breakdown parts;
  // Worst first.
  std::vector<Pin> pins;
  // That the request's own stream and pool could use.
  std::size_t largest_gap = 0;
};

Occupancy occupancy_at(const Run& run, std::size_t moment);

}  // namespace caulk::diagnose
