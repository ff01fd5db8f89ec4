// Places in PyTorch and the frameworks above it whose use of memory is well known.
#pragma once

#include <cstdint>

#include "tools/diagnose/evidence/frames.hpp"

namespace caulk::diagnose {

enum class Landmark : std::uint8_t {
  kCheckpointing,
  // torch.load, which puts each tensor on the device that it was saved from.
  kLoadingCheckpoint,
  // An optimizer's step over all the parameters at once, with temporaries for them all.
  kForeachStep,
  // A loss over logits.
  kLoss,
  kTrainer,
  kTrainerEvaluation,
  // Where that evaluation joins each batch's logits to the earlier ones.
  kGatheringPredictions,
  kGenerate,
  kKeyValueCache,
  kLightning,
};

class Landmarks {
 public:
  Landmarks() = default;
  Landmarks(const trace::Frame& frame, const Origin& origin);

  bool has(Landmark landmark) const { return (bits_ & bit(landmark)) != 0; }
  void add(Landmarks others) { bits_ |= others.bits_; }

 private:
  static std::uint32_t bit(Landmark landmark) { return 1U << static_cast<unsigned>(landmark); }

  std::uint32_t bits_ = 0;
};

// What runs the user's loop, and so has the settings to change.
enum class Framework : std::uint8_t { kNone, kTrainer, kTrainerEvaluation, kGenerate, kLightning };

Framework framework_of(Landmarks landmarks);

}  // namespace caulk::diagnose
