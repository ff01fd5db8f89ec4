// Tells the refusals that a program felt from those that were at once tried again with success.
#pragma once

#include <cstddef>
#include <vector>

#include "tools/diagnose/history/evidence/sites.hpp"

namespace caulk::diagnose {

struct Refusals {
  Refusals(const trace::DeviceTrace& device, const Sites& sites);

  // The moments of the refusals that were not retried, in order.
  std::vector<std::size_t> failures;
  std::size_t retried = 0;
};

}  // namespace caulk::diagnose
