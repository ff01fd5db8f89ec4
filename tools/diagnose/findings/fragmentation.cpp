// Free memory that live blocks hold in place.
#include <algorithm>
#include <map>

#include "tools/diagnose/findings/findings.hpp"
#include "tools/diagnose/thresholds.hpp"

namespace caulk::diagnose {
namespace {

std::optional<Fragmentation::Obstacle> worst_obstacle(const Occupancy& occupancy) {
  std::map<Place, Fragmentation::Obstacle> by_place;
  std::optional<Fragmentation::Obstacle> worst;
  for (const Pin& pin : occupancy.pins) {
    auto& obstacle = by_place.try_emplace(pin.place, Fragmentation::Obstacle{pin}).first->second;
    ++obstacle.segments;
    obstacle.unusable += pin.unusable;
    if (!worst || obstacle.unusable > worst->unusable) worst = obstacle;
  }
  return worst;
}

Finding fragmentation_in(const Occupancy& occupancy, Fragmentation::Effect effect) {
  const Fragmentation detail{effect, occupancy.parts, worst_obstacle(occupancy)};
  return {.kind = Cause::kFragmentation,
          .bytes = occupancy.parts.unusable(),
          .detail = detail,
          .allocated_at = detail.obstacle ? detail.obstacle->example.site : Site(),
          .is_cause = effect == Fragmentation::Effect::kFailure};
}

bool is_worthwhile(std::size_t saved, std::size_t whole) {
  return saved >= thresholds::kWorthwhileBytes &&
         ratio(saved, whole) >= thresholds::kWorthwhileShare;
}

std::size_t saving_of(const Trial& trial, const Trial& recorded) {
  return trial.needs && recorded.needs ? minus(*recorded.needs, *trial.needs) : 0;
}

}  // namespace

Finding describe_fragmentation(const Occupancy& occupancy) {
  return fragmentation_in(occupancy, Fragmentation::Effect::kFailure);
}

bool may_be_fragmented(const Occupancy& occupancy) {
  return is_worthwhile(occupancy.parts.unusable(), occupancy.parts.reserved);
}

const Trial* first_worthwhile(const std::vector<Trial>& trials) {
  const auto found = std::ranges::find_if(trials, [&](const Trial& trial) {
    return is_worthwhile(saving_of(trial, trials.front()), trials.front().needs.value_or(0));
  });
  return found != trials.end() ? &*found : nullptr;
}

std::optional<Finding> find_fragmentation(const Run& run, const Occupancy& occupancy,
                                          const std::vector<Trial>& trials) {
  // A model cannot know how the memory lay when the history began, or what another allocator does.
  const bool is_modelled = run.trace.layout && run.trace.layout->is_modelled;
  const bool is_known_allocator = run.allocator.is_pytorch() || run.allocator.is_caulk();
  const bool is_guess = is_modelled && (run.trace.starting_blocks > 0 || !is_known_allocator);
  if (is_guess || !may_be_fragmented(occupancy)) return std::nullopt;

  if (!run.has_history()) {
    const Breakdown& parts = occupancy.parts;
    if (parts.unusable() < thresholds::kStrandedBytes ||
        ratio(parts.unusable(), parts.reserved) < thresholds::kStrandedShare)
      return std::nullopt;
    return fragmentation_in(occupancy, Fragmentation::Effect::kUntested);
  }
  const Trial* const better = first_worthwhile(trials);
  if (better == nullptr) return std::nullopt;
  Finding finding = fragmentation_in(occupancy, Fragmentation::Effect::kLargerCard);
  finding.bytes = saving_of(*better, trials.front());
  return finding;
}

}  // namespace caulk::diagnose
