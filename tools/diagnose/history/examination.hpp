// Puts the findings of one device together, and orders them.
#pragma once

#include "tools/diagnose/history/diagnosis.hpp"
#include "tools/diagnose/history/findings/findings.hpp"
#include "tools/trace/io/input.hpp"

namespace caulk::diagnose {

struct Case {
  const Run& run;
  // If `run` is a replay on a smaller card: the recording, which got through.
  const Run* recorded = nullptr;
  Peers peers;
  // The latest snapshot of the same process, if that is another.
  const Run* sequel = nullptr;
  // Try the policies even where no finding needs them.
  bool always_compare = false;
};

DeviceDiagnosis examine(const Case& subject, trace::Meter& meter);

}  // namespace caulk::diagnose
