// What the history shows of backward passes and optimizers.
#pragma once

#include <cstddef>

#include "tools/diagnose/history/evidence/run.hpp"

namespace caulk::diagnose {

// As it stood at the failure.
struct Training {
  bool is_seen = false;
  bool has_finished_a_step = false;
  // Copies of the weights that the optimizer keeps. Adam's two are assumed.
  std::size_t copies = 2;
};

// For a run that failed.
Training find_training(const Run& run);

bool dies_in_backward(const Run& run, const Allocation& block);
// Between `moment` and the end of the run.
bool has_backward_since(const Run& run, std::size_t moment);

}  // namespace caulk::diagnose
