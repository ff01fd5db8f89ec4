// All the processes and devices of one job, and the one answer for them.
#pragma once

#include <functional>
#include <memory>
#include <span>
#include <vector>

#include "tools/diagnose/history/diagnosis.hpp"
#include "tools/diagnose/history/recording.hpp"
#include "tools/trace/io/input.hpp"

namespace caulk::diagnose {

using Recordings = std::vector<std::unique_ptr<Recording>>;
std::vector<const trace::Trace*> traces_of(const Recordings& recordings);

class Job {
 public:
  // There must be a recording, and each must have been summarised. At most `readers` of those with
  // no history are read again at once. Throws `Error` if there is nothing to diagnose.
  explicit Job(Recordings recordings, std::size_t readers = 1);

  // The result points into this job.
  Diagnosis diagnose(trace::Meter& meter);

  // Gets a device's place in the list, its recording with the history, and its index there.
  using Visitor = std::function<void(std::size_t, const Recording&, std::size_t)>;
  // Visits the listed devices of `Diagnosis::devices`, from several threads.
  void visit_histories(std::span<const std::size_t> devices, trace::Meter& meter,
                       const Visitor& visit);

 private:
  struct Member {
    std::size_t file = 0;
    // Among the file's summaries.
    std::size_t index = 0;
    const Summary& summary;
    Peer peer;
  };

  std::vector<Examined> examine_among_peers(std::span<const Stage* const> sequels,
                                            trace::Meter& meter);

  Recordings recordings_;
  const std::size_t readers_;
  // In the order of `Diagnosis::devices`.
  std::vector<Member> members_;
  // What was found in these points into them.
  Recordings read_again_;
};

}  // namespace caulk::diagnose
