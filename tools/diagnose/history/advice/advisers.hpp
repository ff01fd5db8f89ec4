// Chooses the advice for a finding.
#pragma once

#include <optional>
#include <vector>

#include "tools/diagnose/history/evidence/failure.hpp"
#include "tools/diagnose/history/evidence/trials.hpp"
#include "tools/diagnose/history/findings/finding.hpp"

namespace caulk::diagnose {

struct Circumstances {
  const Run& run;
  // Null if nothing failed.
  const Failure* failure = nullptr;
  const std::vector<PolicyTrial>& trials;
  // The recording: `run` itself, unless `run` is a replay.
  const Run& recorded;
  const std::vector<Finding>& findings;
  replay::SharedReplays& replays;
};

// The surest advice comes first.
std::vector<Advice> advise(const Finding& finding, const Circumstances& circumstances);

// ---- What `advise` chooses among

Advice advise_on_leak(const Run& run, const Finding& finding, std::size_t since);
Advice advise_on_unneeded(const Finding& finding, Unneeded::Reason reason);
std::vector<Advice> ways_to_shrink(const Run& run, const Failure& failure);

}  // namespace caulk::diagnose
