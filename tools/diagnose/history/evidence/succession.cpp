#include "tools/diagnose/history/evidence/succession.hpp"

#include <algorithm>

namespace caulk::diagnose {

bool continues(const Run& later, const Run& earlier) {
  if (&later.whole == &earlier.whole || later.trace.device != earlier.trace.device) return false;
  const trace::ProcessNotes& first = earlier.whole.process;
  const trace::ProcessNotes& second = later.whole.process;
  if (!first.id.empty() || !second.id.empty())
    return first.id == second.id && first.order < second.order;

  // With no notes, the sign is the very same failure, and then another.
  if (earlier.failure == nullptr) return false;
  return std::ranges::any_of(later.refusals.failures, [&](std::size_t moment) {
    const trace::Op& refused = later.trace.ops[moment];
    return moment < later.end && refused.size == earlier.request() &&
           later.live[moment] == earlier.live[earlier.end] &&
           later.sites[refused.stack].signature ==
               earlier.sites[earlier.failure->stack].signature &&
           later.live[later.end] != later.live[moment];
  });
}

bool is_same_ending(const Run& later, const Run& earlier) {
  const trace::ProcessNotes& last = later.whole.process;
  return last.occasion == trace::Occasion::kFatalFailure && later.failure != nullptr &&
         last.failures == earlier.whole.process.failures;
}

}  // namespace caulk::diagnose
