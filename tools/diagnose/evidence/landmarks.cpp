#include "tools/diagnose/evidence/landmarks.hpp"

#include <array>
#include <string_view>

namespace caulk::diagnose {
namespace {

// A frame matches if its path and its function begin with these.
struct Signpost {
  Landmark landmark;
  std::string_view path;
  std::string_view function{};
};

constexpr auto kSignposts = std::to_array<Signpost>({
    {Landmark::kCheckpointing, "torch/utils/checkpoint.py"},
    {Landmark::kLoadingCheckpoint, "torch/serialization.py"},
    {Landmark::kForeachStep, "torch/optim/", "_multi_tensor_"},
    {Landmark::kLoss, "torch/nn/functional.py", "cross_entropy"},
    {Landmark::kLoss, "torch/nn/functional.py", "log_softmax"},
    {Landmark::kLoss, "transformers/loss/loss_utils.py"},
    {Landmark::kTrainer, "transformers/trainer.py"},
    {Landmark::kTrainerEvaluation, "transformers/trainer.py", "evaluation_loop"},
    {Landmark::kTrainerEvaluation, "transformers/trainer.py", "prediction_loop"},
    {Landmark::kGatheringPredictions, "transformers/trainer_pt_utils.py", "nested_concat"},
    {Landmark::kGenerate, "transformers/generation/utils.py"},
    {Landmark::kKeyValueCache, "transformers/cache_utils.py"},
    {Landmark::kLightning, "lightning/pytorch/"},
    {Landmark::kLightning, "pytorch_lightning/"},
});

}  // namespace

Landmarks::Landmarks(const trace::Frame& frame, const Origin& origin) {
  for (const Signpost& signpost : kSignposts) {
    if (origin.path.starts_with(signpost.path) && frame.function.starts_with(signpost.function))
      bits_ |= bit(signpost.landmark);
  }
}

Framework framework_of(Landmarks landmarks) {
  if (landmarks.has(Landmark::kTrainerEvaluation)) return Framework::kTrainerEvaluation;
  if (landmarks.has(Landmark::kTrainer)) return Framework::kTrainer;
  if (landmarks.has(Landmark::kGenerate)) return Framework::kGenerate;
  return landmarks.has(Landmark::kLightning) ? Framework::kLightning : Framework::kNone;
}

}  // namespace caulk::diagnose
