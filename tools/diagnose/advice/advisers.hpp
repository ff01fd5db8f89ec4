// Chooses the advice for a finding.
#pragma once

#include <optional>
#include <vector>

#include "tools/diagnose/evidence/failure.hpp"
#include "tools/diagnose/evidence/trials.hpp"
#include "tools/diagnose/findings/finding.hpp"

namespace caulk::diagnose {

struct Circumstances {
  const Run& run;
  const Platform& platform;
  // Null if nothing failed.
  const Failure* failure = nullptr;
  const std::vector<Trial>& trials;
  // The same as `run`, unless that is a replay.
  const Run& recorded;
  const std::vector<Finding>& findings;
};

// The surest first.
std::vector<Advice> advise(const Finding& finding, const Circumstances& circumstances);

// Its parts.
Advice advise_on_leak(const Run& run, const Finding& finding, std::size_t since);
Advice advise_on_unneeded(const Finding& finding, Unneeded::Reason reason);
std::vector<Advice> ways_to_shrink(const Run& run, const Platform& platform,
                                   const Failure& failure);

}  // namespace caulk::diagnose
