// Puts the faults of a program together, so that no memory is blamed twice.
#include <algorithm>

#include "tools/diagnose/history/findings/findings.hpp"

namespace caulk::diagnose {
namespace {

// What has piled up since the last training step is one phase, which ends if nothing fails.
bool is_one_phase(const Run& run, const Growth& growth) {
  const auto training = std::ranges::find_if(run.loops, &Loop::is_training);
  return run.failure == nullptr && training != run.loops.end() &&
         growth.since() >= training->starts.back();
}

bool share_a_name(const Finding& first, const Finding& second) {
  return !first.held_by.empty() && !second.held_by.empty() &&
         is_same_name(*first.held_by.front().holder, *second.held_by.front().holder);
}

bool is_kept_by_exception(const Finding& finding) {
  const auto* const unneeded = std::get_if<Unneeded>(&finding.detail);
  return std::holds_alternative<FailedAttempt>(finding.detail) ||
         (unneeded != nullptr && unneeded->reason == Unneeded::Reason::kException);
}

}  // namespace

std::vector<Finding> find_faults(const Run& run, const AskPeers& peers) {
  const std::optional<Growth> growth = find_growth(run);
  std::optional<Finding> leak = growth ? find_leak(run, *growth) : std::nullopt;
  if (!leak) leak = find_slow_leak(run);
  const bool is_phase = growth && is_one_phase(run, *growth);
  std::optional<Finding> activations = find_retained_activations(
      run, growth && !is_phase ? growth->stacks_in(run) : std::vector<bool>());
  if (is_phase && activations) leak.reset();

  // The steps may show a small leak beside a large one that only its name gives away.
  std::optional<Finding> pile = find_pile(run);
  if (pile && (!leak || (pile->bytes > leak->bytes && !share_a_name(*pile, *leak) &&
                         !pile->held_by.empty())))
    leak = std::move(pile);

  std::optional<Finding> unneeded =
      has_names_of_failure(run) ? find_unneeded(run) : find_failed_attempt(run);
  if (unneeded && leak && share_a_name(*unneeded, *leak)) unneeded.reset();
  // A retry on top of the attempt that failed looks like one huge step, whose graph nothing uses.
  const bool is_retry = unneeded && is_kept_by_exception(*unneeded);
  if (is_retry) activations.reset();
  std::optional<Finding> spike = is_retry ? std::nullopt : find_spike(run, peers);
  std::optional<Finding> stray = find_stray_rank(run);

  std::vector<Finding> faults;
  for (std::optional<Finding>* const each : {&leak, &activations, &unneeded, &spike, &stray}) {
    if (each->has_value()) faults.push_back(std::move(**each));
  }
  return faults;
}

}  // namespace caulk::diagnose
