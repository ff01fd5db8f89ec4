// What a whole step would need with a smaller batch, where the history has seen one through.
#pragma once

#include <cstddef>
#include <optional>

#include "tools/diagnose/history/evidence/need.hpp"

namespace caulk::diagnose {

struct Projection {
  // With the batch as it is.
  std::size_t peak = 0;
  // The share of the batch that fits, on the safe side. Unset if no share does, or all of it.
  std::optional<double> scale;
};

// Unset if the history does not show enough. The runs are as for `estimate_need`.
std::optional<Projection> project(const Run& run, const Run* recorded, const Need& need,
                                  std::size_t room);

}  // namespace caulk::diagnose
