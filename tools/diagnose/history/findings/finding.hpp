// One thing that the diagnosis found. It points into the traces.
#pragma once

#include <cstddef>
#include <vector>

#include "tools/diagnose/history/advice/advice.hpp"
#include "tools/diagnose/history/evidence/names.hpp"
#include "tools/diagnose/history/findings/details.hpp"
#include "tools/diagnose/moment/cause.hpp"

namespace caulk::diagnose {

struct Finding {
  Cause kind = Cause::kUnknown;
  std::size_t bytes = 0;
  Detail detail;
  Site allocated_at{};
  // Empty unless the trace shows the line that keeps the memory.
  std::vector<trace::Frame> kept_at{};
  // The names that keep this finding's memory.
  Names held_by{};
  // The request that failed would have added to this finding's memory.
  bool includes_request = false;
  // Without what was found, the request would not have failed.
  bool is_cause = false;
  // The surest first.
  std::vector<Advice> advice{};

  // The line to look at.
  Site site() const { return kept_at.empty() ? allocated_at : Site(kept_at); }
  // Sets `held_by`, and `kept_at` too if the first name has a line of the user's.
  void blame(Names names);
};

}  // namespace caulk::diagnose
