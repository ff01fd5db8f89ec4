// Signs that a full card may hold a leak, where there are no names to settle it.
#include <algorithm>
#include <map>

#include "tools/diagnose/history/evidence/holdings.hpp"
#include "tools/diagnose/history/findings/findings.hpp"
#include "tools/diagnose/history/thresholds.hpp"

namespace caulk::diagnose {
namespace {

std::optional<Finding> doubt_about(const Run& run, Doubt::Symptom symptom, std::size_t bytes,
                                   const BlockFilter& is_doubtful) {
  const std::vector<Holding> places = holdings_by_place(run, is_doubtful);
  if (places.empty() || ratio(bytes, run.live[run.focus]) < thresholds::kDoubtfulResults)
    return std::nullopt;
  return Finding{.kind = Cause::kUnknown,
                 .bytes = bytes,
                 .detail = Doubt{symptom, places.front().place},
                 .allocated_at = places.front().site,
                 .is_cause = true};
}

// What models computed in steps that are over, or in calls that have left only their outputs.
std::optional<Finding> find_old_results(const Run& run) {
  const auto is_result = [&](const Allocation& block) {
    return run.role_of(block) == Role::kActivations && !grows_by_design(run, block);
  };
  std::map<std::uint32_t, std::size_t> left_by_call;
  for (const Allocation& block : run.blocks) {
    if (block.is_live_at(run.focus) && is_result(block))
      ++left_by_call[run.sites[block.stack].call];
  }
  const std::uint32_t running = run.sites[run.failing_stack()].call;
  const auto is_only_output = [&](std::uint32_t call, std::size_t left) {
    return call != running && left < thresholds::kFewestSavedAfterCall;
  };
  const auto finished_calls = static_cast<std::size_t>(std::ranges::count_if(
      left_by_call, [&](const auto& each) { return is_only_output(each.first, each.second); }));
  // The step before the failing one may rightly have left its outputs.
  const auto loops = run.loops_of_inputs();
  const std::size_t recent = loops.empty() ? 0 : loops.front()->starts.rbegin()[1];

  const BlockFilter is_old = [&](const Allocation& block) {
    if (!is_result(block)) return false;
    const std::uint32_t call = run.sites[block.stack].call;
    return block.born < recent || (finished_calls >= thresholds::kPilingSteps && recent == 0 &&
                                   is_only_output(call, left_by_call[call]));
  };
  return doubt_about(run, Doubt::Symptom::kOldResults, live_bytes(run, is_old), is_old);
}

// More is in use at the start of each step than at the start of the one before.
std::optional<Finding> find_rising_floor(const Run& run) {
  if (run.loops.empty() || need_at(run, Phase::kKeyValueCache) > 0) return std::nullopt;
  const Loop& loop = run.loops.front();
  if (!loop.is_training || loop.starts.size() <= thresholds::kStepsOfATrend + 1)
    return std::nullopt;
  const std::span<const std::size_t> starts = std::span(loop.starts).subspan(1);
  if (!run.rises_through(starts.last(thresholds::kStepsOfATrend))) return std::nullopt;
  const BlockFilter is_new = [&](const Allocation& block) {
    return block.born > starts.front() && block.born < starts.back() &&
           !grows_by_design(run, block);
  };
  const std::size_t rise = minus(run.live[starts.back()], run.live[starts.front()]);
  return doubt_about(run, Doubt::Symptom::kRisingFloor, std::min(rise, live_bytes(run, is_new)),
                     is_new);
}

}  // namespace

std::optional<Finding> find_doubt(const Run& run) {
  if (has_names_of_failure(run)) return std::nullopt;
  std::optional<Finding> finding = find_rising_floor(run);
  return finding ? finding : find_old_results(run);
}

}  // namespace caulk::diagnose
