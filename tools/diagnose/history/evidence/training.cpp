#include "tools/diagnose/history/evidence/training.hpp"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "tools/diagnose/history/evidence/holdings.hpp"

namespace caulk::diagnose {
namespace {

bool mentions(std::string_view text, std::string_view word) {
  return absl::AsciiStrToLower(std::string(text)).find(word) != std::string::npos;
}

}  // namespace

Training find_training(const Run& run) {
  Training training;
  bool has_stepped = false;
  bool has_gone_back = false;
  bool has_gone_on = false;
  for (const trace::Op& op :
       std::span(run.trace.ops).first(run.end + 1).subspan(std::min(run.begin, run.end))) {
    if (op.kind == Action::kMark) {
      const std::string_view name = run.whole.stacks.texts[op.name];
      if (!name.starts_with("Optimizer.")) continue;
      training.is_seen = true;
      has_stepped |= name.starts_with("Optimizer.step");
      if (mentions(name, "sgd")) training.copies = 1;
    } else if (op.kind == Action::kAllocate || op.kind == Action::kOutOfMemory) {
      const Role role = run.sites[op.stack].role;
      training.is_seen |= role == Role::kOptimizer || role == Role::kGradients;
      has_stepped |= role == Role::kOptimizer;
      has_gone_back |= role == Role::kGradients;
      has_gone_on |= has_gone_back && role == Role::kActivations;
      training.has_finished_a_step |= has_stepped && role == Role::kActivations;
    }
  }
  for (const trace::Frame& frame : run.sites[run.failure->stack].site) {
    training.is_seen |=
        mentions(frame.function, "train") && !mentions(frame.function, "pretrained");
  }
  // A wrapped history may have lost the steps, but the state that they made has its stacks.
  const bool had_state = std::ranges::any_of(
      std::span(run.blocks).first(run.trace.starting_blocks),
      [&](const Allocation& block) { return run.role_of(block) == Role::kOptimizer; });
  // Gradients that have been let go were used, if only by an update that allocates nothing.
  const bool has_dropped_gradients = has_gone_on && 2 * bytes_in_role(run, Role::kGradients) <
                                                        bytes_in_role(run, Role::kParameters);
  training.has_finished_a_step |= had_state || has_dropped_gradients;
  if (!run.whole.program.optimizer.empty()) {
    training.is_seen |= run.whole.program.is_grad_enabled.value_or(true);
    training.has_finished_a_step |= run.whole.process.optimizer_steps > 1;
  }
  return training;
}

bool dies_in_backward(const Run& run, const Allocation& block) {
  if (block.died == kNever) return false;
  // A backward pass frees as it allocates.
  const auto next = std::ranges::lower_bound(run.blocks, block.died, {}, &Allocation::born);
  return next != run.blocks.begin() && run.role_of(*std::prev(next)) == Role::kGradients;
}

bool has_backward_since(const Run& run, std::size_t moment) {
  return std::ranges::any_of(run.history(), [&](const Allocation& block) {
    return block.born >= moment && run.role_of(block) == Role::kGradients;
  });
}

}  // namespace caulk::diagnose
