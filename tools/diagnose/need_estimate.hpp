// A trace that ends in a crash shows the need only up to the crash. This estimates the rest.
#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "tools/diagnose/run.hpp"

namespace caulk::diagnose {

struct NeedEstimate {
  // The live memory and the request: a lower bound.
  std::size_t shown = 0;
  // With the gradients and optimizer state that a first step has not yet made.
  std::size_t estimated = 0;
  // Why the two differ; empty if they do not.
  std::string reason;
  // Of the estimate, the part that scales with the batch.
  std::size_t activations = 0;
  std::size_t parameters = 0;
  std::size_t optimizer_state = 0;
  bool is_training = false;
  bool is_checkpointed = false;
  // How often this line had got this size before.
  std::size_t earlier_successes = 0;
};

// For a run that failed.
NeedEstimate estimate_need(const Run& run);

// Paragraphs on what would save `shortfall`, with estimates.
std::vector<std::string> ways_to_shrink(const NeedEstimate& need, std::size_t shortfall);

}  // namespace caulk::diagnose
