#include "tools/diagnose/outlook.hpp"

#include "absl/strings/ascii.h"
#include "tools/diagnose/holders.hpp"
#include "tools/diagnose/wording.hpp"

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
    if (op.kind == trace::OpKind::kMark) {
      const std::string_view name = run.whole.stacks.texts[static_cast<trace::TextId>(op.block)];
      if (!name.starts_with("Optimizer.")) continue;
      training.is_seen = true;
      has_stepped |= name.starts_with("Optimizer.step");
      if (mentions(name, "sgd")) training.copies = 1;
    } else if (op.kind == trace::OpKind::kAllocate || op.kind == trace::OpKind::kRefused) {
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
      [&](const Block& block) { return run.role_of(block) == Role::kOptimizer; });
  // Gradients that have been let go were used, if only by an update that allocates nothing.
  const bool has_dropped_gradients = has_gone_on && 2 * bytes_in_role(run, Role::kGradients) <
                                                        bytes_in_role(run, Role::kParameters);
  training.has_finished_a_step |= had_state || has_dropped_gradients;
  return training;
}

void add_first_step(const Run& run, const Training& training, Outlook& outlook) {
  const Role failing = run.sites[run.failure->stack].role;
  const auto made = [&](Role role) {
    return bytes_in_role(run, role) + (failing == role ? run.request() : 0);
  };
  const bool is_guess = outlook.parameters == 0;
  std::size_t weights = is_guess ? bytes_in_role(run, Role::kUnknown) : outlook.parameters;
  // By now the gradients show how much is trained.
  const bool is_stepping = failing == Role::kOptimizer;
  if (is_stepping && made(Role::kGradients) > 0)
    weights = std::min(weights > 0 ? weights : kUnlimited, made(Role::kGradients));
  weights = std::min(weights, kMaxRequest);

  outlook.optimizer_state = training.copies * weights;
  const std::size_t state_left = minus(outlook.optimizer_state, made(Role::kOptimizer));
  // Gradients take the place of activations.
  const std::size_t gradients_left =
      is_stepping ? 0 : minus(minus(weights, made(Role::kGradients)), outlook.activations);
  outlook.estimated += state_left + gradients_left;
  if (outlook.estimated == outlook.shown) return;
  std::string assumption = fmt::format("If all {} of weights are trained", Bytes{weights});
  if (is_guess)
    assumption =
        fmt::format("If the {} from before the recording is weights in training", Bytes{weights});
  if (is_stepping) assumption = fmt::format("For {} of gradients", Bytes{weights});
  outlook.reason = fmt::format(
      "No training step had finished. {}, {} will add about {} more, for a need of about {}.",
      assumption, gradients_left > 0 ? "gradients and optimizer state" : "the optimizer's state",
      Bytes{state_left + gradients_left}, Bytes{outlook.estimated});
}

}  // namespace

Outlook look_ahead(const Run& run) {
  Outlook outlook;
  outlook.estimated = outlook.shown = run.live[run.end] + run.request();
  outlook.parameters = bytes_in_role(run, Role::kParameters);
  outlook.optimizer_state = bytes_in_role(run, Role::kOptimizer);
  outlook.activations = bytes_in_role(run, Role::kActivations);
  const Role failing = run.sites[run.failure->stack].role;
  if (failing == Role::kActivations || (failing == Role::kOther && outlook.activations > 0))
    outlook.activations += run.request();
  for (const Block& block : run.history()) {
    outlook.is_checkpointed |= run.sites[block.stack].is_checkpointed;
    const bool is_same = block.stack == run.failure->stack &&
                         round_up(block.size, 512) == round_up(run.request(), 512);
    outlook.earlier_successes += is_same && block.died < run.end ? 1 : 0;
  }
  const Training training = find_training(run);
  outlook.is_training = training.is_seen;
  if (training.is_seen && !training.has_finished_a_step) add_first_step(run, training, outlook);
  return outlook;
}

std::vector<std::string> ways_to_shrink(const Outlook& outlook, std::size_t shortfall) {
  std::vector<std::string> ways;
  const std::size_t activations = outlook.activations;
  if (activations > shortfall) {
    // The estimate is a lower bound, so it rounds down, to a twentieth.
    const std::size_t share = std::max<std::size_t>(
        round_down(static_cast<std::size_t>(95 * ratio(activations - shortfall, activations)), 5),
        1);
    ways.push_back(
        fmt::format("Use a smaller batch or shorter inputs: activations take {}, so try {}% of the "
                    "size or less.",
                    Bytes{activations}, share));
    if (outlook.is_training && !outlook.is_checkpointed) {
      ways.push_back(
          fmt::format("Or use torch.utils.checkpoint, which could free over half of them ({}) for "
                      "about a third more time.",
                      Bytes{activations / 2}));
    }
    ways.push_back(fmt::format("If they are float32, autocast to bfloat16 saves up to {}.",
                               Bytes{activations / 2}));
    return ways;
  }
  if (outlook.parameters == 0 && outlook.optimizer_state == 0 && activations == 0) {
    return {
        "Make the largest holders smaller: a smaller batch, shorter inputs, or lower precision."};
  }
  ways.push_back(
      fmt::format("A smaller batch is not enough: activations take only {}.", Bytes{activations}));
  if (outlook.optimizer_state > 0) {
    ways.push_back(
        fmt::format("An 8-bit optimizer saves about {}. Or shard or offload its state (FSDP, "
                    "ZeRO), or train fewer weights (LoRA).",
                    Bytes{outlook.optimizer_state / 4 * 3}));
  }
  if (outlook.parameters > 0) {
    ways.push_back(fmt::format(
        "If the weights are float32, bfloat16 saves about {}. Otherwise quantise them, or spread "
        "them over more GPUs.",
        Bytes{(outlook.parameters * (outlook.is_training ? 2 : 1) + outlook.optimizer_state) / 2}));
  }
  return ways;
}

}  // namespace caulk::diagnose
