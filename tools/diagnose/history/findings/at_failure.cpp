// The findings that the figures of the failure decide.
#include <algorithm>

#include "tools/diagnose/history/findings/findings.hpp"
#include "tools/diagnose/history/thresholds.hpp"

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

// Steps grow with their inputs, or with a cache of keys and values.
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

Phase early_phase_of(const Run& run, const Need& need) {
  using enum Phase;
  const Role role = run.sites[run.failure->stack].role;
  if (role == Role::kParameters) return kLoadingModel;
  if (!need.first_step || run.trace.has_wrapped) return kUnknown;
  if (role == Role::kOptimizer) return kOptimizer;
  // With accumulation, there are many passes before the first update.
  if (std::ranges::count(run.loops, true, &Loop::is_training) > 0) return kUnknown;
  if (role == Role::kGradients) return kBackward;
  return role == Role::kActivations ? kForward : kUnknown;
}

}  // namespace

std::vector<Finding> find_in_moment(const Run& run, const Failure& failure) {
  std::vector<Finding> findings;
  const auto add = [&](Cause kind, std::size_t bytes, Detail detail) {
    findings.push_back(at_failure(failure, kind, bytes, std::move(detail)));
  };
  const Cause verdict = failure.verdict;
  const Shortage& shortage = failure.shortage;
  if (verdict == Cause::kOversizedRequest) add(verdict, failure.request, OversizedRequest{});
  if (verdict == Cause::kUnexplained) add(verdict, failure.request, RefusedThoughFree{});
  if (verdict == Cause::kUnknown) add(verdict, failure.request, TooFewFigures{});
  if (verdict == Cause::kLimit) {
    const std::size_t allowed = run.room ? minus(failure.room(), shortage.headroom) : kUnlimited;
    const std::size_t need = failure.need.estimated;
    const Cap::Kind limit =
        run.allocator.is_caulk() ? Cap::Kind::kCaulkLimit : Cap::Kind::kMemoryFraction;
    const Cap cap = allowed < shortage.limit ? Cap{Cap::Kind::kCaulkHeadroom, shortage.headroom,
                                                   minus(failure.room(), need)}
                                             : Cap{limit, shortage.limit, need};
    add(verdict, std::min(shortage.limit, allowed), CapReached{{cap}});
  }
  if (verdict == Cause::kExternal || is_crowded_out(run, failure))
    add(Cause::kExternal, failure.outside(), HeldOutside{.bytes = failure.outside()});
  return findings;
}

Finding describe_too_large(const Run& run, const Failure& failure) {
  Finding finding = at_failure(
      failure, Cause::kTooLarge, std::max(failure.estimated_excess(), failure.shortfall()),
      TooLarge{early_phase_of(run, failure.need),
               failure.need.growth_to_come > 0 || steps_keep_growing(run)});
  if (has_names_of_failure(run)) finding.held_by = names_of(run);
  return finding;
}

}  // namespace caulk::diagnose
