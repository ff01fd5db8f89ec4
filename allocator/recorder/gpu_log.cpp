#include "allocator/recorder/gpu_log.hpp"

#include "caulk/error.hpp"

namespace caulk::recorder {
namespace {

// No reader keeps more of a text, and a program may give a new one with each event.
constexpr std::size_t kLongestText = 500;
// How torch.optim names the scope of each step.
constexpr std::string_view kStepPrefix = "Optimizer.step#";

}  // namespace

void GpuLog::add(const HistoryEvent& event, StackId stack, Context context) {
  context.text = context.text.substr(0, kLongestText);
  Event entry{raw(event.address), event.size, Clock::now(), stack, event.action, event.is_pages};
  switch (event.action) {
    case Action::kLive: return steps_.add(event.size);
    case Action::kAllocate:
      steps_.add(event.size);
      stacks_of_blocks_[event.address] = stack;
      break;
    // A free shows where its block was made.
    case Action::kFreePending: entry.stack = stack_of(event.address); break;
    case Action::kFree:
    case Action::kFreeDone: {
      steps_.remove(event.size);
      const auto block = stacks_of_blocks_.extract(event.address);
      entry.stack = block ? block.mapped() : StackId::kEmpty;
      // A snapshot has both halves of every free.
      entry.action = Action::kFreePending;
      if (event.action == Action::kFree) events_.add(entry, context);
      entry.action = Action::kFreeDone;
      break;
    }
    case Action::kOutOfMemory: entry.address = event.shortage->device_free; [[fallthrough]];
    case Action::kMemoryObtained:
    case Action::kMemoryReleased: entry.size = event.full_size; break;
    default: return;
  }
  events_.add(entry, context);
}

void GpuLog::add_mark(std::string_view name, bool ends_scope) {
  if (ends_scope && name.starts_with(kStepPrefix)) steps_.end_step();
  events_.add({.time = Clock::now(), .action = Action::kMark, .ends_scope = ends_scope},
              {.pool = {}, .text = name.substr(0, kLongestText)});
}

StackId GpuLog::stack_of(Address block) const {
  const auto found = stacks_of_blocks_.find(block);
  return found != stacks_of_blocks_.end() ? found->second : StackId::kEmpty;
}

}  // namespace caulk::recorder
