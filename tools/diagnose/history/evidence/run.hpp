// One device's history up to its failure, with the evidence that most findings need.
#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <vector>

#include "tools/diagnose/history/evidence/lifetimes.hpp"
#include "tools/diagnose/history/evidence/refusals.hpp"
#include "tools/diagnose/history/evidence/sites.hpp"
#include "tools/diagnose/history/evidence/steps.hpp"
#include "tools/trace/allocator_profile.hpp"

namespace caulk::diagnose {

struct Run : Lifetimes {
  enum class Reach { kToTheFailure, kWholeHistory };

  // The device must have a layout.
  Run(const trace::Trace& whole, const trace::DeviceTrace& device, const Sites& sites,
      Reach reach = Reach::kToTheFailure);

  const trace::Trace& whole;
  const trace::DeviceTrace& trace;
  const Sites& sites;
  trace::AllocatorProfile allocator;
  Refusals refusals;

  // The last refusal that was not tried again with success.
  const trace::Op* failure = nullptr;
  // The failure, or else the end of the history.
  std::size_t end = 0;
  // The failure, or else the peak.
  std::size_t focus = 0;
  // The most requested at once, not counting refusals that were tried again.
  std::size_t peak_requested = 0;

  std::optional<std::size_t> card;
  // The most that the allocator could get of the card.
  std::optional<std::size_t> room;
  // The limit in force at the failure.
  std::size_t limit = kUnlimited;

  // The likeliest meaning of "step" comes first; then from the finest to the coarsest.
  std::vector<Loop> loops;

  // The blocks requested in the history, before `end`.
  std::span<const Allocation> history() const;
  bool has_history() const { return history().size() > 1 || failure != nullptr; }
  std::size_t request() const { return failure != nullptr ? failure->size : 0; }
  // More is in use at each of those moments than at the one before.
  bool rises_through(std::span<const std::size_t> moments) const;
  Role role_of(const Allocation& block) const;
  // The failure's stack; if that has no line of the user's, the latest one before it that has.
  trace::StackId failing_stack() const;
  // Outermost first, of those with enough steps to compare; then the rest.
  std::vector<const Loop*> loops_of_inputs() const;
};

}  // namespace caulk::diagnose
