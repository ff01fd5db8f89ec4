// The frames of PyTorch and of the libraries above it that show what a program was doing.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace caulk::diagnose {

enum class Phase : std::uint8_t {
  kUnknown,
  // Ranks were sending each other pickled objects.
  kObjectExchange,
  // A call that makes no tensor, but may be the first to use a GPU.
  kOpeningContext,
  kPinningHostMemory,
  kLoadingModel,
  kGraphCapture,
  kImageDecoding,
  // The user of an application can do nothing about the phases from here on.
  kForward,
  kBackward,
  kOptimizer,
  kGeneration,
  kTrainerEvaluation,
  // Trainer was joining a batch's logits to all the earlier ones.
  kGatheringPredictions,
  // Gradients are known to be off.
  kInference,
  // A function's name suggests that gradients are not needed, but they may be on.
  kEvaluation,
  kCheckpointing,
  // torch.load, which puts each tensor on the device that it was saved from.
  kLoadingCheckpoint,
  // An optimizer's step over all the parameters at once, with temporaries for them all.
  kForeachStep,
  // A loss over logits.
  kLoss,
  kKeyValueCache,
};

inline bool is_training(Phase phase) {
  return phase >= Phase::kForward && phase <= Phase::kOptimizer;
}

// A row of the table in frames.cpp. Its patterns are as `logs::Patterns` takes them.
struct KnownFrame {
  Phase phase = Phase::kUnknown;
  // Matches anywhere in a log's traceback, which may be cut, wrapped or a notebook's.
  std::string_view in_traceback{};
  // Matches the start of "path:function" in a recording, where a path starts at its package.
  std::string_view in_stack{};
  // Any other phase may be called from this one, and then says more.
  bool is_fallback = false;
  std::string_view advice{};
  // The framework's usual remedy still applies, beside `advice`.
  bool keeps_remedy = false;
  // What sets the size of the batch in this phase, if not the framework's usual setting.
  std::string_view batch{};
};

const KnownFrame& row_of(Phase phase);

// The innermost phase that a compacted traceback shows.
Phase phase_in_traceback(const std::string& traceback);

// All the phases that the frames of a recorded stack show.
class Phases {
 public:
  Phases() = default;
  Phases(const std::string& path, std::string_view function);

  bool has(Phase phase) const { return (bits_ & bit(phase)) != 0; }
  void add(Phases others) { bits_ |= others.bits_; }

 private:
  static std::uint32_t bit(Phase phase) { return 1U << static_cast<unsigned>(phase); }

  std::uint32_t bits_ = 0;
};

}  // namespace caulk::diagnose
