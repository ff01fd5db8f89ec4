// One file of a job. A history takes a hundred times the memory of what is concluded from it, so a
// job of many files examines each as it is read, and drops its history.
#pragma once

#include <deque>
#include <memory>
#include <optional>
#include <vector>

#include "tools/diagnose/history/evidence/run.hpp"
#include "tools/diagnose/history/examination.hpp"
#include "tools/replay/shared_replays.hpp"
#include "tools/trace/io/input.hpp"

namespace caulk::diagnose {

// What is asked of every file of a job.
struct Inquiry {
  // The size of each GPU.
  std::optional<std::size_t> card{};
  std::optional<int> device{};
  // Each device with a history gets trials.
  bool always_compare = false;
  std::shared_ptr<replay::SharedReplays> replays = std::make_shared<replay::SharedReplays>();
};

// What is kept of a device once its history is gone.
struct Summary {
  // As if it were the job's only device.
  Examined alone;
  // What that examination asked of other devices. It stands unless they have an answer.
  std::vector<SuspectRequest> suspects;
  LargestRequests requests;
  Stage stage;
};

class Recording {
 public:
  // Throws `Error`, naming the file.
  Recording(trace::Trace trace, Inquiry inquiry);
  Recording(const Recording&) = delete;
  Recording& operator=(const Recording&) = delete;

  const trace::Trace& trace() const { return trace_; }
  const Inquiry& inquiry() const { return inquiry_; }

  // Examines each device that was asked about.
  void summarise(trace::Meter& meter);
  const std::vector<Summary>& summaries() const { return summaries_; }

  // These two need the history. `index` counts the devices as `summaries` does.
  const Run& run(std::size_t index) const { return runs_[index]; }
  Examined examine(std::size_t index, AskPeers peers, trace::Meter& meter) const;

  // The trace loses its ops and layouts, and keeps its path, stacks, notes and times.
  void drop_history();
  bool has_history() const { return has_history_; }
  // The same file with its history. Throws `Error` if it has changed.
  std::unique_ptr<Recording> read_again() const;

 private:
  // What became of a device's trace on its way to a run.
  struct Treatment {
    // Set if the run is a replay of the recording, and failed.
    const Run* recorded = nullptr;
    bool has_kept_its_card = false;
  };

  void add(trace::DeviceTrace& device);
  const trace::DeviceTrace* replay_that_fails(const Run& run);

  trace::Trace trace_;
  const Inquiry inquiry_;
  const Sites sites_{trace_};
  std::deque<trace::DeviceTrace> replays_;
  std::deque<Run> replayed_runs_;
  std::deque<Run> runs_;
  std::vector<Treatment> treatments_;
  std::vector<Summary> summaries_;
  bool has_history_ = true;
};

}  // namespace caulk::diagnose
