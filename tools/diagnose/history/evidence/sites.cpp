#include "tools/diagnose/history/evidence/sites.hpp"

#include <re2/re2.h>

#include <algorithm>
#include <array>
#include <map>
#include <set>

#include "absl/hash/hash.h"

namespace caulk::diagnose {
namespace {

using trace::Frame;
using trace::FrameId;
using trace::StackId;

bool is_one_of(std::string_view name, std::initializer_list<std::string_view> names) {
  return std::ranges::find(names, name) != names.end();
}

bool enters_module(const Frame& frame) {
  return is_one_of(frame.function, {"_call_impl", "_wrapped_call_impl", "forward"});
}

bool is_backward(const Frame& frame, const Origin& origin) {
  if (origin.owner == Owner::kNative)
    return frame.function.starts_with("torch::autograd::Engine::");
  return frame.function == "backward" ||
         (origin.owner == Owner::kTorch &&
          is_one_of(frame.function,
                    {"_engine_run_backward", "unpack_hook", "post_backward", "pre_backward"}));
}

bool builds_model(const Frame& frame, const Origin& origin) {
  if (origin.owner == Owner::kTorch) {
    return origin.path == "torch/serialization.py" ||
           (origin.path.starts_with("torch/nn/") &&
            is_one_of(frame.function, {"__init__", "_apply", "load_state_dict", "__deepcopy__"}));
  }
  // These load on threads of their own, whose stacks show no caller.
  return is_one_of(origin.path, {"transformers/core_model_loading.py",
                                 "diffusers/models/model_loading_utils.py"}) ||
         is_one_of(frame.function, {"from_pretrained", "get_peft_model", "load_model",
                                    "load_weights", "load_file", "set_module_tensor_to_device"});
}

struct BufferMaker {
  BufferMaker(Role its_role, const char* start) : role(its_role), frame(start, RE2::Latin1) {}

  Role role;
  // Matches the start of "path:function".
  RE2 frame;
};

// These libraries keep shards and flat copies, most of them in native code or under no module.
std::optional<Role> buffer_made_in(const Frame& frame, const Origin& origin) {
  using enum Role;
  static const std::array<BufferMaker, 8> makers = {{
      // The inputs, which a wrapper moves to its GPU.
      {kOther, R"(torch/distributed/utils\.py:_(to_kwargs|recursive_to))"},
      {kGradients, R"(torch/nn/parallel/distributed\.py:_(ddp_init_helper|pre_forward))"},
      {kGradients, "torch/distributed/fsdp/.*:_?(post_backward|foreach_reduce)"},
      {kParameters, "torch/distributed/fsdp/.*:(.*unshard|__init__|_?reshard|.*lazy_init)"},
      {kOptimizer, "deepspeed/runtime/zero/.*:(.*step|_create_fp32_partitions)"},
      {kGradients, "deepspeed/runtime/zero/.*:(.*grad|get_flat_partition|_setup_for_real_optim)"},
      {kParameters, "deepspeed/runtime/zero/(partition|.*:(_create_fp16|flatten_dense_tensors))"},
      // The copy of the weights in float32.
      {kOptimizer, R"(deepspeed/runtime/zero/stage_1_and_2\.py:__init__)"},
  }};
  const std::string text = origin.path + ":" + std::string(frame.function);
  for (const BufferMaker& maker : makers) {
    if (maker.frame.Match(text, 0, text.size(), RE2::ANCHOR_START, nullptr, 0)) return maker.role;
  }
  return std::nullopt;
}

Maker maker_of(const Frame& frame, const Origin& origin) {
  using enum Maker::Kind;
  static const std::map<std::string_view, Maker::Kind> layers = {
      {"linear.py", kLinearLayer},
      {"conv.py", kConvolution},
      {"activation.py", kActivationOrAttention},
      {"rnn.py", kRecurrentLayer},
      {"sparse.py", kEmbedding}};
  const std::string_view file = base_name(frame.file);
  const auto layer = layers.find(file);
  if (origin.path.starts_with("torch/nn/modules/") && layer != layers.end()) return {layer->second};
  if (origin.owner == Owner::kTorch && file == "functional.py") return {kFunction, frame.function};
  return origin.owner == Owner::kLibrary ? Maker{kLibraryLine, origin.path, frame.line} : Maker{};
}

}  // namespace

Sites::Sites(const trace::Trace& trace) : stacks_(trace.stacks), facts_(stacks_.size()) {
  for (std::size_t i = 0; i < stacks_.frame_count(); ++i) {
    const Frame& frame = stacks_[static_cast<FrameId>(i)];
    const Origin& origin = origins_.emplace_back(origin_of(frame));
    const bool is_native = origin.owner == Owner::kNative;
    phases_.push_back(is_native ? Phases() : Phases(origin.path, frame.function));
    frameworks_.push_back(is_native ? Framework::kNone : framework_of_path(origin.path));
    buffers_.push_back(is_native ? std::nullopt : buffer_made_in(frame, origin));
    if (is_native) continue;
    has_python_ = true;
    is_windows_ |= frame.file.find('\\') != std::string_view::npos;
    is_notebook_ |=
        origin.package == "IPython" || frame.file.find("ipykernel") != std::string_view::npos;
  }
  std::vector<bool> is_used(stacks_.size());
  for (const trace::DeviceTrace& device : trace.devices) {
    for (const trace::Op& op : device.ops) is_used[index_of(op.stack)] = true;
  }
  for (std::size_t i = 0; i < is_used.size(); ++i) {
    if (is_used[i]) used_.push_back(static_cast<StackId>(i));
  }
  adopt_application();
  trace::Stacks calls;
  for (const StackId stack : used_) facts_[index_of(stack)] = examine(stack, calls);
}

// A program that has no lines outside site-packages, or only one that starts it, is the package
// that it starts in.
void Sites::adopt_application() {
  std::set<FrameId> own_lines;
  std::set<std::string> packages;
  for (const StackId stack : used_) {
    const Origin* outermost = nullptr;
    for (const FrameId frame : stacks_[stack]) {
      const Origin& origin = origins_[index_of(frame)];
      if (origin.owner == Owner::kLibrary) outermost = &origin;
      if (origin.owner != Owner::kUser) continue;
      own_lines.insert(frame);
      if (own_lines.size() > 1 || stacks_[frame].function != "<module>") return;
    }
    if (outermost != nullptr) packages.insert(outermost->package);
  }
  for (Origin& origin : origins_) {
    if (origin.owner == Owner::kLibrary && packages.contains(origin.package))
      origin.owner = Owner::kUser;
  }
}

Role Sites::role_of(std::span<const FrameId> frames) const {
  // The innermost decides, since an optimizer's closure runs the model.
  bool is_in_module = false;
  bool has_python = false;
  for (const FrameId id : frames) {
    const Origin& origin = origins_[index_of(id)];
    if (is_backward(stacks_[id], origin)) return Role::kGradients;
    if (origin.owner == Owner::kNative) continue;
    has_python = true;
    if (is_in_module) continue;
    if (origin.owner == Owner::kTorch && origin.path.starts_with("torch/optim/"))
      return Role::kOptimizer;
    if (builds_model(stacks_[id], origin)) return Role::kParameters;
    is_in_module = enters_module(stacks_[id]) || origin.path == "torch/nn/functional.py";
  }
  if (is_in_module) return Role::kActivations;
  if (has_python) return Role::kOther;
  // The backward pass runs on threads with no Python stack.
  return has_python_ ? Role::kGradients : Role::kUnknown;
}

std::optional<Role> Sites::buffer_of(std::span<const FrameId> frames) const {
  for (const FrameId id : frames) {
    if (buffers_[index_of(id)]) return buffers_[index_of(id)];
    // What the model makes is its own, whatever wraps it.
    if (enters_module(stacks_[id])) break;
  }
  return std::nullopt;
}

StackFacts Sites::examine(StackId stack, trace::Stacks& calls) const {
  const std::span<const FrameId> frames = stacks_[stack];
  const auto owner_of = [&](FrameId id) { return origins_[index_of(id)].owner; };
  StackFacts facts;
  facts.role = role_of(frames);
  facts.buffer = buffer_of(frames);
  std::vector<FrameId> outer;
  for (const FrameId id : frames) {
    const Frame& frame = stacks_[id];
    const Origin& origin = origins_[index_of(id)];
    if (origin.owner == Owner::kNative) continue;
    facts.signature = absl::Hash<std::tuple<std::size_t, std::string_view, std::uint32_t>>()(
        {facts.signature, frame.file, frame.line});
    facts.phases.add(phases_[index_of(id)]);
    if (frameworks_[index_of(id)] != Framework::kNone) facts.framework = frameworks_[index_of(id)];
    if (facts.site.empty() && facts.maker == Maker{}) facts.maker = maker_of(frame, origin);
    if (frame.function == "forward") facts.model_line = id;
    if (origin.owner == Owner::kUser) facts.site.push_back(frame);
    if (enters_module(frame)) {
      outer.clear();
      facts.caller = facts.site.size();
    } else if (owner_of(id) == Owner::kUser || owner_of(id) == Owner::kLibrary) {
      outer.push_back(id);
    }
  }
  if (facts.caller >= facts.site.size()) facts.caller.reset();
  facts.is_called_by_library = !outer.empty() && owner_of(outer.front()) == Owner::kLibrary;
  facts.call = static_cast<std::uint32_t>(calls.add(outer));
  return facts;
}

}  // namespace caulk::diagnose
