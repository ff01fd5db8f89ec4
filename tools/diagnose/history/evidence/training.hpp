// What the history shows of backward passes and optimizers.
#pragma once

#include <cstddef>

#include "absl/container/flat_hash_set.h"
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

// Tells what is made for each weight, such as its gradient, from what is made for each sample.
class WeightSizes {
 public:
  explicit WeightSizes(const Run& run);

  bool has(std::size_t size) const { return sizes_.contains(size); }
  // Whether it is the size of a weight, or of its copy in half or twice the precision.
  bool has_copy(std::size_t size) const { return has(size) || has(2 * size) || has(size / 2); }

 private:
  absl::flat_hash_set<std::size_t> sizes_;
};

}  // namespace caulk::diagnose
