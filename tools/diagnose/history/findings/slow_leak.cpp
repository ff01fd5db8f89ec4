// A leak that shows only in the levels of the whole run's steps, since the history has lost too
// many.
#include <algorithm>
#include <array>
#include <cmath>
#include <span>

#include "tools/diagnose/history/evidence/holdings.hpp"
#include "tools/diagnose/history/findings/findings.hpp"
#include "tools/diagnose/history/thresholds.hpp"

namespace caulk::diagnose {
namespace {

using thresholds::kLikeSize;
using thresholds::kStretches;

// Between two levels, which are the first of the first stretch and of the last.
struct Rise {
  std::size_t from = 0;
  std::size_t to = 0;
  std::size_t bytes = 0;
};

// Over the last `count` levels.
std::optional<Rise> rise_over(std::span<const std::size_t> least, std::size_t count) {
  const auto start = [&](std::size_t i) { return least.size() - count + i * count / kStretches; };
  std::array<std::size_t, kStretches> floors{};
  for (std::size_t i = 0; i < kStretches; ++i)
    floors.at(i) = std::ranges::min(least.subspan(start(i), start(i + 1) - start(i)));
  if (std::ranges::adjacent_find(floors, std::greater_equal()) != floors.end()) return std::nullopt;
  // What is let go after each epoch has been as high before.
  if (floors.back() <= std::ranges::max(least.first(start(0)))) return std::nullopt;
  const std::size_t early = floors[kStretches / 2 - 1] - floors.front();
  if (ratio(floors.back() - floors[kStretches / 2], early) < thresholds::kFading)
    return std::nullopt;
  return Rise{start(0), start(kStretches - 1), floors.back() - floors.front()};
}

// The longest that lasts until the end. The first level is left out, since it starts from nothing.
std::optional<Rise> find_rise(const Run& run) {
  const std::span<const std::size_t> least = run.trace.steps.least;
  for (std::size_t count = minus(least.size(), 1); count >= kStretches; count /= 2) {
    if (const std::optional<Rise> rise = rise_over(least, count)) return rise;
    // Growth that has begun lately may be a phase, unless the job has died of it.
    if (run.failure == nullptr && ratio(count / 2, least.size()) < thresholds::kLateGrowth) break;
  }
  return std::nullopt;
}

// Of those with a block for each stretch, the one whose size is most like the pile's; or null.
template <typename Group>
const Group* likeliest(const std::vector<Group>& groups, std::size_t piled) {
  const auto unlikeness = [&](const Group& each) {
    return each.blocks + 1 < kStretches ? HUGE_VAL : std::abs(std::log(ratio(each.bytes, piled)));
  };
  const auto best = std::ranges::min_element(groups, {}, unlikeness);
  return best != groups.end() && unlikeness(*best) <= std::log(kLikeSize) ? &*best : nullptr;
}

}  // namespace

std::optional<Finding> find_slow_leak(const Run& run) {
  const std::optional<Rise> rise = run.trace.has_wrapped ? find_rise(run) : std::nullopt;
  if (!rise) return std::nullopt;
  const trace::StepLevels& levels = run.trace.steps;
  const std::size_t last = levels.least.size() - 1;
  const std::size_t piled = minus(levels.least[last], levels.least[rise->from]);
  const std::size_t per_step = rise->bytes / ((rise->to - rise->from) * levels.stride);
  if (!is_leak_that_matters(run, piled, per_step)) return std::nullopt;

  const BlockFilter may_have_leaked = [&](const Allocation& block) {
    const trace::NamedHolder* const holder = holder_of(run, block);
    return block.born < run.begin && !grows_by_design(run, block) &&
           (holder != nullptr ? holder->kind != trace::HolderKind::kWeights
                              : run.role_of(block) != Role::kParameters);
  };
  // Weights and an optimizer's state grow too, as layers are added or unfrozen.
  if (ratio(piled, live_bytes(run, may_have_leaked)) > kLikeSize) return std::nullopt;

  const auto after = [&](std::size_t level) {
    return StepLeak::Sample{level * levels.stride, levels.least[level]};
  };
  StepLeak leak{.per_step = per_step,
                .steps = levels.count(),
                .course = {after(rise->from), after((rise->from + last) / 2), after(last)},
                .steps_left = steps_left(run, per_step),
                .is_of_whole_run = true};
  Finding finding{.kind = Cause::kLeak, .bytes = piled, .detail = {}};
  const std::vector<Holding> places = holdings_by_place(run, may_have_leaked);
  if (const Holding* const place = likeliest(places, piled)) {
    leak.suspect = place->place;
    leak.parts = {{place->place, {}, per_step}};
    finding.allocated_at = place->site;
  }
  finding.detail = std::move(leak);
  const Names names = names_of(run, may_have_leaked);
  if (const NamedMemory* const name = likeliest(names, piled)) {
    finding.blame(names_of(run, [&](const Allocation& block) {
      const trace::NamedHolder* const holder = holder_of(run, block);
      return holder != nullptr && is_same_name(*holder, *name->holder);
    }));
  }
  return finding;
}

}  // namespace caulk::diagnose
