// Captures the calling thread's Python stack as one number.
//
// Only a call site that is new takes Python's lock, once, and the public API then says what it
// means. So a walk never names a frame that the public API has not named before.
#pragma once

#include <optional>
#include <string>

#include "allocator/base/guarded.hpp"
#include "allocator/recorder/stack_cache.hpp"

namespace caulk::recorder {

// It must never be destroyed, since code objects tell it of their deaths until Python ends.
class PythonStacks {
 public:
  // The frames of files whose names begin with `hidden_prefix` are left out.
  // Unless a layout passes its check on the caller's frames, each capture uses the public API.
  explicit PythonStacks(std::string hidden_prefix);

  // Call it with no lock of an allocator's. Empty if the host has no memory for it.
  StackId capture();
  // Later captures are empty. Call it before Python ends, which frees the frames of other threads.
  void stop();

  bool walks_frames() const { return layout_.has_value(); }
  Stacks stacks();

 private:
  struct State {
    StackCache cache;
    // Kept for its capacity.
    CallSites walked;
    bool is_stopped = false;
  };

  static PyObject* on_death(PyObject* self, PyObject* weak_reference);

  StackId capture_with_pythons_lock(PyThreadState* thread);
  void learn(CallSite site);
  void watch_for_death(PyObject* code);

  const Cpython& api_ = cpython();
  const std::string hidden_prefix_;
  std::optional<FrameLayout> layout_;
  // Python's lock comes first, and nothing of Python's is called under this one.
  Guarded<State> state_{"the recorder's stacks"};
};

}  // namespace caulk::recorder
