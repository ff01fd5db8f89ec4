// Puts the findings of one device together, and orders them.
#pragma once

#include <optional>

#include "tools/diagnose/history/diagnosis.hpp"
#include "tools/diagnose/history/evidence/succession.hpp"
#include "tools/diagnose/history/findings/findings.hpp"
#include "tools/trace/io/input.hpp"

namespace caulk::diagnose {

struct Case {
  const Run& run;
  // If `run` is a replay on a smaller card: the recording, which got through.
  const Run* recorded = nullptr;
  AskPeers peers;
  replay::SharedReplays& replays;
  // Try the policies even where no finding needs them.
  bool always_compare = false;
};

// What a history shows after a failure that the program may have caught.
struct Aftermath {
  bool has_gone_on = false;
  Finding recovery;
  std::optional<Finding> later_leak{};
};

// All that a device's own history tells. It points into the trace's stacks and notes, but not into
// its history or the run.
struct Examined {
  DeviceDiagnosis diagnosis;
  std::optional<Aftermath> aftermath;
};

Examined examine(const Case& subject, trace::Meter& meter);

// `sequel` is the latest snapshot of the same process, if that is another.
DeviceDiagnosis conclude(Examined examined, const Stage& stage, const Stage* sequel);

}  // namespace caulk::diagnose
