// Which streams are capturing a graph, and the calls that this forbids.
#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

#include "allocator/base/thread_number.hpp"
#include "allocator/device/sim/rules.hpp"
#include "allocator/device/sim/timeline.hpp"

namespace caulk::sim {

class Captures {
 public:
  explicit Captures(Rules& rules) : rules_(rules) {}

  void begin(StreamId stream, CaptureMode mode) {
    rules_.require(!includes(stream), "a capturing stream began another capture");
    active_.push_back({stream, mode, this_thread_number()});
  }

  // False if the capture was invalidated.
  bool end(StreamId stream) {
    const auto capture = find(stream);
    rules_.require(capture != active_.end(), "a stream that was not capturing ended a capture");
    const bool valid = capture->valid;
    active_.erase(capture);
    return valid;
  }

  bool includes(StreamId stream) { return find(stream) != active_.end(); }

  void forbid_on(StreamId stream, const char* rule) {
    forbid_if(rule, [&](const Capture& capture) { return capture.stream == stream; });
  }

  void forbid_during_any(const char* rule) {
    forbid_if(rule, [](const Capture&) { return true; });
  }

  // For calls that are legal only if the thread's mode lets it ignore every capture.
  void forbid_unsafe_call(CaptureMode thread_mode) {
    if (thread_mode == CaptureMode::kRelaxed) return;
    forbid_if("an unsafe call was made during a capture", [&](const Capture& capture) {
      if (capture.thread == this_thread_number()) return capture.mode != CaptureMode::kRelaxed;
      return capture.mode == CaptureMode::kGlobal && thread_mode == CaptureMode::kGlobal;
    });
  }

 private:
  struct Capture {
    StreamId stream{};
    CaptureMode mode = CaptureMode::kGlobal;
    std::uint64_t thread = 0;
    bool valid = true;
  };

  std::vector<Capture>::iterator find(StreamId stream) {
    return std::find_if(active_.begin(), active_.end(),
                        [&](const Capture& capture) { return capture.stream == stream; });
  }

  template <typename Predicate>
  void forbid_if(const char* rule, Predicate is_broken) {
    bool legal = true;
    for (Capture& capture : active_) {
      if (is_broken(capture)) capture.valid = legal = false;
    }
    rules_.require(legal, rule, Result::kCaptureUnsupported);
  }

  Rules& rules_;
  std::vector<Capture> active_;
};

}  // namespace caulk::sim
