// Simulated time passes only as work is launched, which makes runs repeatable. So a thread that
// does nothing but poll an event would wait for ever, and has to be recognised.
#pragma once

#include <cstdint>

#include "caulk/simulated_device.hpp"

namespace caulk::simulated_gpu {

class Polling {
 public:
  static Polling& of_this_thread() {
    thread_local Polling polling;
    return polling;
  }

  void note_launch() {
    ++launches_;
    vain_polls_ = 0;
  }

  void note_record() {
    has_recorded_ = true;
    vain_polls_ = 0;
  }

  std::uint64_t launches() const { return launches_; }

  // Whether this thread polls but never launches, like NCCL's watchdog, which keeps a process group
  // from ending until all its work has.
  bool only_watches() const { return launches_ == 0 && !has_recorded_; }

  // Counts one more poll that found work unfinished. It is true once they have taken as long as
  // work does.
  bool has_waited_enough() {
    if (++vain_polls_ < SimulatedDeviceConfig{}.lag) return false;
    vain_polls_ = 0;
    return true;
  }

 private:
  std::uint64_t launches_ = 0;
  std::uint64_t vain_polls_ = 0;
  bool has_recorded_ = false;
};

}  // namespace caulk::simulated_gpu
