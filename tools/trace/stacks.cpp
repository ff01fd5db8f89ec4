#include "tools/trace/stacks.hpp"

#include "tools/trace/limits.hpp"
#include "tools/trace/reject.hpp"

namespace caulk::trace {
namespace {

std::string_view bytes_of(std::span<const FrameId> frames) {
  return {reinterpret_cast<const char*>(frames.data()), frames.size_bytes()};
}

}  // namespace

TextId Texts::add(std::string_view text) {
  constexpr std::size_t kOverhead = 96;
  if (const auto known = ids_.find(text); known != ids_.end()) return known->second;
  const auto id = static_cast<TextId>(views_.size());
  ids_[views_.emplace_back(owned_.emplace_back(text))] = id;
  bytes_held_ += text.size() + kOverhead;
  return id;
}

FrameId Stacks::add_frame(const Frame& frame) {
  const TextId file = texts.add(frame.file);
  const TextId function = texts.add(frame.function);
  const auto [entry, is_new] =
      frame_ids_.try_emplace({file, function, frame.line}, static_cast<FrameId>(frames_.size()));
  if (is_new) frames_.push_back({texts[file], texts[function], frame.line});
  return entry->second;
}

StackId Stacks::add(std::span<const FrameId> frames) {
  if (const auto known = stack_ids_.find(bytes_of(frames)); known != stack_ids_.end()) {
    return known->second;
  }
  if (frames.size() > kDeepestStack) reject("a stack has over {} frames", kDeepestStack);
  const auto id = static_cast<StackId>(stacks_.size());
  stack_ids_[bytes_of(stacks_.emplace_back(frames.begin(), frames.end()))] = id;
  return id;
}

void Stacks::note_label(StackId stack, std::string_view label) {
  if (labels_.size() < size()) labels_.resize(size());
  std::optional<TextId>& known = labels_[index_of(stack)];
  if (!known) known = texts.add(label);
  if (texts[*known] != label) known = TextId::kEmpty;
}

std::string_view Stacks::label_of(StackId stack) const {
  if (index_of(stack) >= labels_.size()) return {};
  return texts[labels_[index_of(stack)].value_or(TextId::kEmpty)];
}

}  // namespace caulk::trace
