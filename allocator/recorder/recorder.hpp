// The flight recorder of this process: its stacks, and a log for each GPU.
#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "allocator/base/guarded.hpp"
#include "allocator/recorder/python_stacks.hpp"
#include "allocator/recorder/recording.hpp"

namespace caulk::recorder {

// Never destroyed: tensors are freed during exit.
class Recorder {
 public:
  // Call it once, from Python code, and before any of flight_recorder.hpp.
  static void start(std::size_t most_events, std::string hidden_prefix);
  static Recorder& get();

  void follow(int device, Allocator& allocator, Naming naming);
  void mark(std::string_view name, bool ends_scope);
  Recording take_recording();

  PythonStacks stacks;

 private:
  class Feed;
  using Feeds = std::vector<std::shared_ptr<Feed>>;

  Recorder(std::size_t most_events, std::string hidden_prefix);

  const std::size_t most_events_;
  // Never held while waiting for an allocator's lock, so that no scope waits for a GPU.
  Guarded<Feeds> feeds_{"the flight recorder"};
};

}  // namespace caulk::recorder
