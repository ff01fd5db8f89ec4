// All the processes and devices of one job, and the one answer for them.
#pragma once

#include <deque>
#include <optional>
#include <vector>

#include "tools/diagnose/history/diagnosis.hpp"
#include "tools/diagnose/history/evidence/run.hpp"
#include "tools/trace/io/input.hpp"

namespace caulk::diagnose {

class Job {
 public:
  // `card` is the size of each GPU. Throws `Error` if there is nothing to diagnose.
  Job(std::vector<trace::Trace> traces, std::optional<std::size_t> card, std::optional<int> device);
  Job(const Job&) = delete;
  Job& operator=(const Job&) = delete;

  // The result points into this job. With `always_compare`, each device with a history has trials.
  Diagnosis diagnose(bool always_compare, trace::Meter& meter) const;
  // In the order of `Diagnosis::devices`.
  const std::deque<Run>& runs() const { return runs_; }

 private:
  // What became of a recording on its way to a run.
  struct Treatment {
    // Set if the run is a replay of the recording, and failed.
    const Run* recorded = nullptr;
    bool has_kept_its_card = false;
  };

  void add(const trace::Trace& trace, trace::DeviceTrace& device, std::optional<std::size_t> card);
  const trace::DeviceTrace* replay_that_fails(const Run& run);

  std::vector<trace::Trace> traces_;
  std::deque<Sites> sites_;
  std::deque<trace::DeviceTrace> replays_;
  std::deque<Run> replayed_runs_;
  std::deque<Run> runs_;
  std::vector<Treatment> treatments_;
};

}  // namespace caulk::diagnose
