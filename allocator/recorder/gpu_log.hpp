// All that the recorder keeps of one GPU.
#pragma once

#include <cstddef>
#include <string_view>

#include "absl/container/flat_hash_map.h"
#include "allocator/recorder/event_ring.hpp"
#include "allocator/recorder/step_levels.hpp"

namespace caulk::recorder {

class GpuLog {
 public:
  explicit GpuLog(std::size_t most_events) : events_(most_events) {}

  // `stack` is that of the request under way, if any.
  void add(const HistoryEvent& event, StackId stack, Context context);
  void add_mark(std::string_view name, bool ends_scope);

  const EventRing& events() const { return events_; }
  const StepLevels& steps() const { return steps_; }
  // Of a block that is live or pending, however long ago it was made.
  StackId stack_of(Address block) const;

 private:
  EventRing events_;
  StepLevels steps_;
  absl::flat_hash_map<Address, StackId> stacks_of_blocks_;
};

}  // namespace caulk::recorder
