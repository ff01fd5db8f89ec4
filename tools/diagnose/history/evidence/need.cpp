#include "tools/diagnose/history/evidence/need.hpp"

#include <algorithm>

#include "tools/diagnose/history/evidence/roles.hpp"
#include "tools/diagnose/history/evidence/training.hpp"
#include "tools/diagnose/history/thresholds.hpp"
#include "tools/diagnose/moment/arithmetic.hpp"
#include "tools/trace/pytorch_sizes.hpp"

namespace caulk::diagnose {
namespace {

// Sorts the memory at the run's focus, and its request, by what they are for.
class Uses {
 public:
  explicit Uses(const Run& run) {
    const Roles roles(run);
    for (const Allocation& block : run.blocks) {
      if (block.is_live_at(run.focus) && !roles.is_second_copy(block))
        add(roles.of(block), block.size);
    }
    if (run.failure == nullptr) return;
    const Role failing = roles.of_request();
    add(failing == Role::kOther && activations > 0 ? Role::kActivations : failing, run.request());
  }

  std::size_t parameters = 0;
  std::size_t gradients = 0;
  std::size_t optimizer = 0;
  std::size_t activations = 0;
  std::size_t unknown = 0;

 private:
  void add(Role role, std::size_t size) {
    switch (role) {
      case Role::kParameters: parameters += size; break;
      case Role::kOptimizer: optimizer += size; break;
      case Role::kActivations: activations += size; break;
      case Role::kUnknown: unknown += size; break;
      case Role::kGradients: gradients += size; break;
      case Role::kOther: break;
    }
  }
};

FirstStep trained_weights(const Run& run, const Uses& uses) {
  using enum FirstStep::Basis;
  const trace::ProgramNotes& program = run.whole.program;
  if (program.trained_bytes > 0 && run.whole.devices.size() == 1)
    return {kOptimizer, program.trained_bytes};
  const std::size_t weights = uses.parameters > 0 ? uses.parameters : uses.unknown;
  // By the optimizer's step, the gradients show how much is trained.
  if (run.sites[run.failure->stack].role == Role::kOptimizer && uses.gradients > 0)
    return {kGradients, std::min(weights > 0 ? weights : kUnlimited, uses.gradients)};
  return {uses.parameters > 0 ? kAllWeights : kOldMemory, weights};
}

void add_first_step(const Run& run, const Uses& uses, std::size_t copies, Need& need) {
  FirstStep step = trained_weights(run, uses);
  step.trained = std::min(step.trained, kMaxRequest);
  need.optimizer_state = copies * step.trained;
  if (const auto known = run.whole.program.optimizer_state_bytes;
      known && step.basis == FirstStep::Basis::kOptimizer)
    need.optimizer_state = std::min(*known, kMaxRequest);

  step.state_to_come = minus(need.optimizer_state, uses.optimizer);
  if (run.sites[run.failure->stack].role != Role::kOptimizer)
    step.gradients_to_come = minus(step.trained, uses.gradients);
  // Gradients take the place of activations.
  need.estimated += step.state_to_come + minus(step.gradients_to_come, need.activations);
  need.first_step = step;
}

// What each of the last steps has added to what is in use between steps; 0 unless all have.
std::size_t rise_per_step(const Run& run) {
  if (run.loops.empty()) return 0;
  const std::vector<std::size_t>& starts = run.loops_of_inputs().front()->starts;
  if (starts.size() <= thresholds::kEnoughSteps) return 0;
  const auto latest = std::span(starts).last(thresholds::kEnoughSteps);
  if (!run.rises_through(latest) || run.live[latest.front()] >= run.live[run.end]) return 0;
  return (run.live[latest.back()] - run.live[latest.front()]) / (latest.size() - 1);
}

}  // namespace

std::size_t Need::fixed() const {
  const FirstStep step = first_step.value_or(FirstStep{});
  return minus(shown, activations) + step.gradients_to_come + step.state_to_come;
}

Need estimate_need(const Run& run, const Run* recorded) {
  const Run& fullest = recorded != nullptr ? *recorded : run;
  const Uses uses(fullest);
  Need need;
  need.is_whole = recorded != nullptr;
  need.estimated = need.shown = fullest.live[fullest.focus] + fullest.request();
  need.parameters = uses.parameters;
  need.optimizer_state = uses.optimizer;
  need.activations = uses.activations;
  for (const Allocation& block : run.history()) {
    need.is_checkpointed |= run.sites[block.stack].phases.has(Phase::kCheckpointing);
    const bool is_same =
        block.stack == run.failure->stack &&
        pytorch_sizes::rounded(block.size) == pytorch_sizes::rounded(run.request());
    need.earlier_successes += is_same && block.died < run.end ? 1 : 0;
  }
  if (!need.is_whole) need.growth_to_come = thresholds::kStepsACureMustLast * rise_per_step(run);
  const Training training = find_training(run);
  need.is_training = training.is_seen || (need.is_whole && has_backward_since(fullest, 0));
  if (training.is_seen && !training.has_finished_a_step && !need.is_whole)
    add_first_step(run, uses, training.copies, need);
  return need;
}

}  // namespace caulk::diagnose
