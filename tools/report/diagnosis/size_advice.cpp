// The sentences for advice on a job that does not fit, with each framework's own settings.
#include "tools/report/diagnosis/writer.hpp"

namespace caulk::report {
namespace {

std::string instruction_for(const diagnose::Setting& setting) {
  return fmt::format("{} {}", setting.verb, setting.name);
}

std::string how_to_find_the_batch(const diagnose::DeviceDiagnosis& device) {
  if (!device.platform.runs_caulk() || !device.room)
    return " To find the batch that fits, halve it until a step finishes.";
  // Rounded down, so that the answer holds on the real card.
  const std::size_t hundredths = std::min(*device.room, device.limit) / kMiB * 100 / (kGiB / kMiB);
  return fmt::format(
      "\nTo find out, with no GPU, put {{}} where your command takes the batch size:\n"
      "  caulk fit --card {}GiB -- python YOUR_SCRIPT.py --batch {{}}",
      static_cast<double>(hundredths) / 100);
}

}  // namespace

std::string AnswerWriter::text_of(const diagnose::ShrinkBatch& batch) const {
  std::string text = batch.logits > 0
                         ? fmt::format(
                               "The logits take {}, with a value for each position and each word "
                               "of the vocabulary (or class), so checkpointing will not help.",
                               Bytes{batch.logits})
                         : fmt::format("Activations take {}.", Bytes{batch.activations});
  text += batch.scale ? fmt::format(" Lower {} to {:.0f}% of what it is, or less.",
                                    batch_setting(failure()), 100 * *batch.scale)
                      : fmt::format(
                            " Lower {}. The step never finished, so this recording cannot say by "
                            "how much.",
                            batch_setting(failure()));
  text += " Shorter or smaller inputs do the same.";
  if (batch.is_training && failure().phase != diagnose::Phase::kTrainerEvaluation)
    text += fmt::format(" To train as before, {}.", framework().accumulation);
  return batch.scale ? text : text + how_to_find_the_batch(device_);
}

std::string AnswerWriter::text_of(diagnose::ChunkLoss) const {
  return fmt::format("Or {}, so that the float32 logits are never there all at once.",
                     framework().chunked_loss);
}

std::string AnswerWriter::text_of(const diagnose::CheckpointActivations& checkpoint) const {
  return fmt::format(
      "Or {}, which could free over half of the activations ({}) for about a third more time.",
      instruction_for(framework().checkpointing), Bytes{checkpoint.activations / 2});
}

std::string AnswerWriter::text_of(const diagnose::UseAutocast& autocast) const {
  return fmt::format("Or {}: the activations are float32, so that saves up to {}.",
                     instruction_for(framework().autocast), Bytes{autocast.activations / 2});
}

std::string AnswerWriter::text_of(const diagnose::TurnOffAutogradIfInference& inference) {
  return fmt::format(
      "The recording does not show whether this program trains. Only if it does not, check that "
      "autograd is off at {}.",
      describe(inference.call));
}

std::string AnswerWriter::text_of(const diagnose::AvoidForeach& foreach) const {
  return fmt::format(
      "The optimizer updates all the weights at once, with temporaries as large as they are: {} so "
      "far, whatever the batch. {}",
      Bytes{foreach.temporaries}, framework().no_foreach);
}

std::string AnswerWriter::text_of(const diagnose::ShrinkKeyValueCache& cache) {
  return fmt::format(
      "The cache of keys and values takes {}, and by design it grows with each token of each "
      "sequence. Run fewer sequences at a time: halve the batch until one finishes. Or lower "
      "max_new_tokens or the prompts' length; generate() also takes "
      "cache_implementation=\"offloaded\".",
      Bytes{cache.bytes});
}

std::string AnswerWriter::text_of(const diagnose::ShrinkOptimizer& optimizer) const {
  return fmt::format(
      "A smaller batch is not enough: the optimizer's state{} takes {}. Use {}, which keeps almost "
      "none. Or use an 8-bit optimizer, which saves about {}; shard or offload the state (FSDP, "
      "ZeRO); or train fewer weights (LoRA).",
      optimizer.name.empty() ? "" : fmt::format(" ({})", shown(optimizer.name)),
      Bytes{optimizer.state},
      device_.platform.has_adafactor() ? framework().small_optimizer : "SGD without momentum",
      Bytes{optimizer.state / 4 * 3});
}

std::string AnswerWriter::text_of(const diagnose::ShrinkWeights& weights) {
  return fmt::format(
      "The weights take {}{}, whatever the batch. {}{}Quantise them, spread them over more GPUs, "
      "or use a smaller model.",
      Bytes{weights.weights},
      weights.is_training ? ", and their gradients up to as much again" : "",
      weights.are_float32 ? "They are float32: make or load them as bfloat16, which halves that. "
                          : "",
      weights.is_training ? "Train fewer of them (LoRA). " : "");
}

std::string AnswerWriter::text_of(diagnose::ShrinkLargest) {
  return "Make the largest holders smaller: a smaller batch or shorter inputs, or compute it in "
         "pieces.";
}

std::string AnswerWriter::text_of(const diagnose::UseSetting& setting) const {
  const std::string how = how_to_use(device_.platform, setting.policy);
  if (!setting.spare)
    return fmt::format("{}\nIn a replay, that needs only {}.", how, Bytes{setting.needs});
  const std::uint64_t cost_ms = setting.more_driver_us / 1000;
  return fmt::format(
      "{}\nIn a replay, that needs {} less, gets {} with {} to spare, and costs {} driver time "
      "(modelled).",
      how, Bytes{setting.saved}, failure().is_predicted ? "to the end" : "past the failure",
      Bytes{*setting.spare}, cost_ms == 0 ? "no more" : fmt::format("{} ms more", cost_ms));
}

std::string AnswerWriter::text_of(const diagnose::UseOverflow& overflow) const {
  const std::size_t gibibytes = overflow.size / kGiB;
  const std::string how =
      device_.platform.is_notebook
          ? fmt::format(
                "restart the kernel, and make this the first cell:\n  import caulk; "
                "caulk.install(overflow=\"{}GiB\")",
                gibibytes)
          : fmt::format("run\n  caulk run --overflow {}GiB -- python YOUR_SCRIPT.py", gibibytes);
  return fmt::format(
      "Or let such a step overflow into host memory, which is slow while it lasts, and "
      "experimental. To do so, {}\nA replay gets {} with {} on the host. The rest of that size is "
      "a margin{}, and is taken only if needed.",
      how, failure().is_predicted ? "to the end" : "past the failure", Bytes{overflow.replayed},
      failure().is_predicted ? "" : " for the rest of the step");
}

std::string AnswerWriter::text_of(const diagnose::NoSettingCures& none) {
  using enum diagnose::NoSettingCures::Reason;
  switch (none.reason) {
    case kNotReproduced:
      return "A replay under your own settings does not reproduce this failure, so no setting can "
             "be promised. What shaped the cache may lie before the recording; a longer one may "
             "show it.";
    case kAllFail:
      return "No allocator setting makes it fit on the card: each one fails in a replay.";
    case kTooTight: break;
  }
  return fmt::format(
      "No allocator setting is a cure. Some get past this request, with at most {} to spare, which "
      "is too little for what is still to come.",
      Bytes{none.most_spare});
}

}  // namespace caulk::report
