// A trace that ends in a crash shows the need only up to the crash. This estimates the rest.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>

#include "tools/diagnose/history/evidence/run.hpp"

namespace caulk::diagnose {

// What a first training step had yet to make.
struct FirstStep {
  // Where the figure for the trained weights comes from.
  enum class Basis : std::uint8_t { kOptimizer, kGradients, kAllWeights, kOldMemory };

  Basis basis = Basis::kAllWeights;
  std::size_t trained = 0;
  std::size_t gradients_to_come = 0;
  std::size_t state_to_come = 0;
};

struct Need {
  // The live memory and the request, which is a lower bound; or the peak of the whole recording.
  std::size_t shown = 0;
  // `shown`, with what a first step has yet to make.
  std::size_t estimated = 0;
  // What later steps would add to `estimated`, if they go on growing as the last ones did.
  std::size_t growth_to_come = 0;
  std::optional<FirstStep> first_step;
  // The failure is a replay's, and the recording goes on past it.
  bool is_whole = false;

  // What is made for each sample, and so shrinks with the batch.
  std::size_t activations = 0;
  std::size_t parameters = 0;
  std::size_t optimizer_state = 0;
  bool is_training = false;
  bool is_checkpointed = false;
  // How often this line had got this size before.
  std::size_t earlier_successes = 0;

  // What no smaller batch would save.
  std::size_t fixed() const;
};

// For a run that failed. If that was in a replay, `recorded` is the run that got through.
Need estimate_need(const Run& run, const Run* recorded);

}  // namespace caulk::diagnose
