// The findings that the figures of the failure decide.
#include <algorithm>

#include "tools/diagnose/findings/findings.hpp"
#include "tools/diagnose/thresholds.hpp"

namespace caulk::diagnose {
namespace {

Finding at_failure(const Failure& failure, Cause kind, std::size_t bytes, Detail detail) {
  return {.kind = kind,
          .bytes = bytes,
          .detail = std::move(detail),
          .allocated_at = failure.site,
          .is_cause = true};
}

// Whether the rest of the card would have been enough even with nothing stranded.
bool is_crowded_out(const Run& run, const Failure& failure) {
  Shortage unfragmented = failure.shortage;
  unfragmented.allocated = unfragmented.reserved;
  return run.room && judge(unfragmented) == Verdict::kExternal;
}

// Growing inputs, or a cache of keys and values.
bool steps_keep_growing(const Run& run) {
  if (run.loops.empty() || run.loops.front().starts.size() <= thresholds::kStepsOfATrend + 1)
    return false;
  std::size_t later = kNever;
  auto end = run.loops.front().starts.rbegin();
  for (std::size_t i = 0; i < thresholds::kStepsOfATrend; ++i, ++end) {
    const std::size_t peak = *std::max_element(&run.live[end[1]], &run.live[end[0]] + 1);
    if (peak >= std::exchange(later, peak)) return false;
  }
  return true;
}

TooLarge::Phase phase_of(const Run& run, const Need& need) {
  using enum TooLarge::Phase;
  const Role role = run.sites[run.failure->stack].role;
  if (role == Role::kParameters) return kLoading;
  if (!need.first_step || run.trace.has_wrapped) return kOther;
  if (role == Role::kOptimizer) return kFirstUpdate;
  // With accumulation, there are many passes before the first update.
  if (std::ranges::count(run.loops, true, &Loop::is_training) > 0) return kOther;
  if (role == Role::kGradients) return kFirstBackward;
  return role == Role::kActivations ? kFirstForward : kOther;
}

}  // namespace

std::vector<Finding> find_in_moment(const Run& run, const Failure& failure) {
  std::vector<Finding> findings;
  const auto add = [&](Cause kind, std::size_t bytes, Detail detail) {
    findings.push_back(at_failure(failure, kind, bytes, std::move(detail)));
  };
  const Cause moment = failure.moment;
  const Shortage& shortage = failure.shortage;
  if (moment == Cause::kOversizedRequest) add(moment, failure.request, OversizedRequest{});
  if (moment == Cause::kUnexplained) add(moment, failure.request, UnexplainedRefusal{});
  if (moment == Cause::kUnknown) add(moment, failure.request, UnknownRoom{});
  if (moment == Cause::kLimit) {
    const std::size_t allowed = run.room ? minus(failure.room(), shortage.headroom) : kUnlimited;
    add(moment, std::min(shortage.limit, allowed), LimitHit{});
  }
  if (moment == Cause::kExternal || is_crowded_out(run, failure))
    add(Cause::kExternal, failure.outside(), HeldOutside{});
  return findings;
}

Finding describe_too_large(const Run& run, const Failure& failure) {
  Finding finding =
      at_failure(failure, Cause::kTooLarge, failure.estimated_shortfall(),
                 TooLarge{phase_of(run, failure.need),
                          failure.need.growth_to_come > 0 || steps_keep_growing(run)});
  if (has_names_of_failure(run)) finding.held_by = names_of(run);
  return finding;
}

}  // namespace caulk::diagnose
