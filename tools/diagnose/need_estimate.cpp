#include "tools/diagnose/need_estimate.hpp"

#include "absl/strings/ascii.h"
#include "tools/diagnose/holders.hpp"
#include "tools/diagnose/wording.hpp"
#include "tools/trace/pytorch_sizes.hpp"

namespace caulk::diagnose {
namespace {

struct Training {
  bool is_seen = false;
  bool has_finished_a_step = false;
  // Copies of the weights that the optimizer keeps. Adam's two are assumed.
  std::size_t copies = 2;
};

bool mentions(std::string_view text, std::string_view word) {
  return absl::AsciiStrToLower(std::string(text)).find(word) != std::string::npos;
}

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
  return training;
}

void add_first_step(const Run& run, const Training& training, NeedEstimate& need) {
  const Role failing = run.sites[run.failure->stack].role;
  const auto made = [&](Role role) {
    return bytes_in_role(run, role) + (failing == role ? run.request() : 0);
  };
  const bool is_guess = need.parameters == 0;
  std::size_t weights = is_guess ? bytes_in_role(run, Role::kUnknown) : need.parameters;
  // By now the gradients show how much is trained.
  const bool is_stepping = failing == Role::kOptimizer;
  if (is_stepping && made(Role::kGradients) > 0)
    weights = std::min(weights > 0 ? weights : kUnlimited, made(Role::kGradients));
  weights = std::min(weights, kMaxRequest);

  need.optimizer_state = training.copies * weights;
  const std::size_t state_left = minus(need.optimizer_state, made(Role::kOptimizer));
  // Gradients take the place of activations.
  const std::size_t gradients_left =
      is_stepping ? 0 : minus(minus(weights, made(Role::kGradients)), need.activations);
  need.estimated += state_left + gradients_left;
  if (need.estimated == need.shown) return;
  std::string assumption = fmt::format("If all {} of weights are trained", Bytes{weights});
  if (is_guess)
    assumption =
        fmt::format("If the {} from before the recording is weights in training", Bytes{weights});
  if (is_stepping) assumption = fmt::format("For {} of gradients", Bytes{weights});
  need.reason = fmt::format(
      "No training step had finished. {}, {} will add about {} more, for a need of about {}.",
      assumption, gradients_left > 0 ? "gradients and optimizer state" : "the optimizer's state",
      Bytes{state_left + gradients_left}, Bytes{need.estimated});
}

}  // namespace

NeedEstimate estimate_need(const Run& run) {
  NeedEstimate need;
  need.estimated = need.shown = run.live[run.end] + run.request();
  need.parameters = bytes_in_role(run, Role::kParameters);
  need.optimizer_state = bytes_in_role(run, Role::kOptimizer);
  need.activations = bytes_in_role(run, Role::kActivations);
  const Role failing = run.sites[run.failure->stack].role;
  if (failing == Role::kActivations || (failing == Role::kOther && need.activations > 0))
    need.activations += run.request();
  for (const Allocation& block : run.history()) {
    need.is_checkpointed |= run.sites[block.stack].is_checkpointed;
    const bool is_same =
        block.stack == run.failure->stack &&
        pytorch_sizes::rounded(block.size) == pytorch_sizes::rounded(run.request());
    need.earlier_successes += is_same && block.died < run.end ? 1 : 0;
  }
  const Training training = find_training(run);
  need.is_training = training.is_seen;
  if (training.is_seen && !training.has_finished_a_step) add_first_step(run, training, need);
  return need;
}

std::vector<std::string> ways_to_shrink(const NeedEstimate& need, std::size_t shortfall) {
  std::vector<std::string> ways;
  const std::size_t activations = need.activations;
  if (activations > shortfall) {
    // The estimate is a lower bound, so it rounds down, to a twentieth.
    const std::size_t share = std::max<std::size_t>(
        round_down(static_cast<std::size_t>(95 * ratio(activations - shortfall, activations)), 5),
        1);
    ways.push_back(
        fmt::format("Use a smaller batch or shorter inputs: activations take {}, so try {}% of the "
                    "size or less.",
                    Bytes{activations}, share));
    if (need.is_training && !need.is_checkpointed) {
      ways.push_back(
          fmt::format("Or use torch.utils.checkpoint, which could free over half of them ({}) for "
                      "about a third more time.",
                      Bytes{activations / 2}));
    }
    ways.push_back(fmt::format("If they are float32, autocast to bfloat16 saves up to {}.",
                               Bytes{activations / 2}));
    return ways;
  }
  if (need.parameters == 0 && need.optimizer_state == 0 && activations == 0) {
    return {
        "Make the largest holders smaller: a smaller batch, shorter inputs, or lower precision."};
  }
  ways.push_back(
      fmt::format("A smaller batch is not enough: activations take only {}.", Bytes{activations}));
  if (need.optimizer_state > 0) {
    ways.push_back(
        fmt::format("An 8-bit optimizer saves about {}. Or shard or offload its state (FSDP, "
                    "ZeRO), or train fewer weights (LoRA).",
                    Bytes{need.optimizer_state / 4 * 3}));
  }
  if (need.parameters > 0) {
    ways.push_back(fmt::format(
        "If the weights are float32, bfloat16 saves about {}. Otherwise quantise them, or spread "
        "them over more GPUs.",
        Bytes{(need.parameters * (need.is_training ? 2 : 1) + need.optimizer_state) / 2}));
  }
  return ways;
}

}  // namespace caulk::diagnose
