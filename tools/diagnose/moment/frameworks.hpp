// What drives PyTorch, and so has the settings that the user can change.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace caulk::diagnose {

// A framework may be built on a later one, so where a log shows several, the earliest counts.
enum class Framework : std::uint8_t {
  kSglang,
  kTgi,
  kVllm,
  kComfyUi,
  kWebUi,
  kTrainer,
  kDiffusers,
  kLightning,
  kNone,
};

// Advice gives a setting with its verb, as in "set bf16=True", or in a list without it.
struct Setting {
  std::string_view verb;
  std::string_view name;
};

// A row of the table in frameworks.cpp. The defaults are for plain PyTorch.
struct FrameworkRow {
  Framework framework = Framework::kNone;
  // The framework's name in JSON.
  std::string_view key{};
  // As `logs::Patterns` takes it. It matches anywhere in a log, and at the start of a package's
  // path in a recording. A folder that merely has the name, as an environment often does, must not.
  std::string_view pattern{};
  // An application's user has settings, but no code of their own to change.
  bool is_application = false;

  std::string_view batch = "the batch size";
  std::string_view accumulation = "accumulate gradients over several batches";
  Setting checkpointing{"use", "torch.utils.checkpoint"};
  Setting autocast{"run the forward pass under", "torch.autocast(\"cuda\", torch.bfloat16)"};
  std::string_view chunked_loss =
      "compute the last layer and the loss on a part of the positions at a time";
  std::string_view no_foreach =
      "Where you make the optimizer, pass\n  foreach=False\nor, for Adam, AdamW and SGD, the "
      "faster fused=True.";
  std::string_view small_optimizer = "torch.optim.Adafactor";

  // How to need less, where nothing shows what takes the memory. If it is empty, the sentence is
  // made of the settings above.
  std::string_view remedy{};
  // Each `on_` sentence that is not empty takes the place of the general advice on its occasion.
  std::string_view on_loading{};
  std::string_view on_capture{};
  std::string_view on_inference{};
  std::string_view on_no_room_for_cache{};
  std::string_view on_warm_up{};
  // Added to the advice on a step with one long input.
  std::string_view after_long_input{};
};

const FrameworkRow& row_of(Framework framework);

inline bool is_an_application(Framework framework) { return row_of(framework).is_application; }

Framework framework_in_log(const std::string& compacted);
// `path` starts at its package, as in "transformers/trainer.py".
Framework framework_of_path(const std::string& path);

}  // namespace caulk::diagnose
