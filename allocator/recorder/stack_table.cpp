#include "allocator/recorder/stack_table.hpp"

namespace caulk::recorder {

FrameId StackTable::add_frame(Frame frame) {
  if (const auto known = frame_ids_.find(frame); known != frame_ids_.end()) return known->second;
  if (stacks_.frames.size() >= kMostEntries) return FrameId::kCut;
  frame.file = *texts_.emplace(frame.file).first;
  frame.function = *texts_.emplace(frame.function).first;
  const auto id = static_cast<FrameId>(stacks_.frames.size());
  stacks_.frames.push_back(frame);
  return frame_ids_[frame] = id;
}

StackId StackTable::extend(StackId caller, FrameId frame) {
  if (const auto known = stack_ids_.find({caller, frame}); known != stack_ids_.end())
    return known->second;
  if (caller != StackId::kEmpty && stacks_[caller].innermost == FrameId::kCut) return caller;
  if (stacks_.nodes.size() >= kMostEntries && frame != FrameId::kCut)
    return extend(caller, FrameId::kCut);
  const auto id = static_cast<StackId>(stacks_.nodes.size());
  stacks_.nodes.push_back({caller, frame});
  return stack_ids_[{caller, frame}] = id;
}

}  // namespace caulk::recorder
