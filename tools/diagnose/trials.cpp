#include "tools/diagnose/trials.hpp"

#include <algorithm>
#include <span>

#include "tools/diagnose/wording.hpp"
#include "tools/replay/least_capacity.hpp"
#include "tools/replay/parallel.hpp"

namespace caulk::diagnose {
namespace {

// Past this, fewer policies are tried, and their needs are found less exactly.
constexpr std::size_t kLongTrace = 500'000;

std::vector<Trial> candidates(const Run& run, const Platform& platform) {
  const std::string& recorded = run.trace.recorded_policy;
  const bool is_short = run.end <= kLongTrace;
  std::vector<Trial> trials = {{recorded}};
  const auto offer = [&](bool is_usable, const char* policy, const char* caution) {
    if (is_usable && policy != recorded) trials.push_back({.policy = policy, .remark = caution});
  };
  const bool can_expand = platform.has_expandable_segments();
  const replay::PolicyName name(recorded);
  const bool is_caulk = name.is_caulk();
  if (!is_caulk && !name.is_pytorch()) {
    offer(true, "caulk", "");
    return trials;
  }
  offer(is_caulk, "caulk:page_size=2MiB", "more driver calls");
  offer(can_expand, "pytorch:expandable_segments:True", "may break CUDA IPC and RDMA");
  offer(is_short || !can_expand, "pytorch:max_split_size_mb:128", "can be slower when sizes vary");
  offer(is_short && !is_caulk, "pytorch:max_split_size_mb:512", "can be slower when sizes vary");
  offer(is_short && !is_caulk, "pytorch:roundup_power2_divisions:4",
        "rounds sizes up by as much as 25%");
  offer(is_short && recorded != "pytorch", "pytorch", "");
  offer(platform.runs_caulk(), "caulk", "RDMA needs registered_memory()");
  return trials;
}

replay::Outcome try_in(const Run& run, const replay::PolicySpec& policy, std::size_t capacity,
                       replay::EmptyCache empty_cache = replay::EmptyCache::kRecorded) {
  return replay::replay(run.trace, policy,
                        {.capacity = capacity,
                         .empty_cache = empty_cache,
                         .watch_hazards = false,
                         .most_ops = run.end + 1,
                         .finds_need = true});
}

// A step that has run before needs no more than it did then. Otherwise the rest of it is unknown.
std::size_t margin_for(const NeedEstimate& need, std::size_t room) {
  return need.estimated - need.shown + room / (need.earlier_successes > 0 ? 100 : 20);
}

void test(const Run& run, const std::optional<NeedEstimate>& need, bool is_recorded, Trial& trial) {
  const replay::PolicySpec policy = replay::parse_policy(trial.policy);
  const std::size_t room = std::min(run.room.value_or(kUnlimited), run.limit);
  replay::Outcome outcome = try_in(run, policy, room);
  // The run's own calls of empty_cache may be what led to its failure.
  if (is_recorded && need && outcome.fits())
    outcome = try_in(run, policy, room, replay::EmptyCache::kKeep);
  trial.fits = outcome.fits();
  trial.peak_reserved = outcome.peak_reserved;
  trial.churn_us = outcome.device.churn_us;

  const std::size_t least = *std::max_element(
      run.live.begin(), run.live.begin() + static_cast<std::ptrdiff_t>(run.end) + 1);
  trial.needs = replay::estimate_least_capacity(
      std::max(least, need ? need->shown : 0), run.end <= kLongTrace ? 2 * kMiB : least / 25,
      [&](std::size_t capacity) { return try_in(run, policy, capacity).fits(); });
  if (need && trial.fits && trial.needs && run.room)
    trial.is_cure = *trial.needs + margin_for(*need, room) <= room;
}

void add_remarks(const Run& run, std::vector<Trial>& trials) {
  if (run.failure == nullptr) return;
  const bool is_reproduced = !trials.front().fits;
  trials.front().remark = is_reproduced ? "fails, as your run did" : "fits, unlike your run";
  trials.front().is_cure = false;
  for (Trial& trial : std::span(trials).subspan(1)) {
    trial.is_cure = trial.is_cure && is_reproduced;
    if (!trial.fits) {
      trial.remark = "fails";
    } else if (trial.is_cure) {
      trial.remark = trial.remark.empty() ? "fits" : "fits; " + trial.remark;
    } else {
      trial.remark = is_reproduced ? "gets past this request only" : "proves nothing";
    }
  }
}

}  // namespace

std::vector<Trial> run_trials(const Run& run, const Platform& platform,
                              const std::optional<NeedEstimate>& need, trace::Meter& meter) {
  std::vector<Trial> trials = candidates(run, platform);
  replay::run_in_parallel(trials.size(), meter,
                          [&](std::size_t i) { test(run, need, i == 0, trials[i]); });
  add_remarks(run, trials);
  return trials;
}

std::vector<std::string> advise_on_settings(const Run& run, const std::vector<Trial>& trials,
                                            const Platform& platform) {
  if (trials.empty()) return {};
  if (trials.front().fits) {
    return {
        "A replay under your own settings does not reproduce this failure, so no setting can be "
        "promised. What shaped the cache may lie before the recording; a longer one may show it."};
  }
  const std::size_t room = std::min(run.room.value_or(0), run.limit);
  if (const auto cure = std::ranges::find_if(trials, &Trial::is_cure); cure != trials.end()) {
    const std::size_t needs = cure->needs.value_or(room);
    const std::size_t saved = minus(trials.front().needs.value_or(needs), needs);
    const std::size_t cost_ms = minus(cure->churn_us, trials.front().churn_us) / 1000;
    return {
        fmt::format("{}\nIn a replay, that needs {} less, gets past the failure with {} to spare, "
                    "and costs {} driver time (modelled).",
                    platform.how_to_use(cure->policy), Bytes{saved}, Bytes{room - needs},
                    cost_ms == 0 ? "no more" : fmt::format("{} ms more", cost_ms))};
  }
  std::size_t spare = 0;
  for (const Trial& trial : trials)
    spare = std::max(spare, trial.fits ? minus(room, trial.needs.value_or(room)) : 0);
  if (std::ranges::none_of(trials, &Trial::fits))
    return {"No allocator setting helps: each one fails in a replay."};
  return {
      fmt::format("No allocator setting is a cure. Some get past this request, with at most {} to "
                  "spare, which is too little for the rest of the step.",
                  Bytes{spare})};
}

}  // namespace caulk::diagnose
