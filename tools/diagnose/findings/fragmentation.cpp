#include <algorithm>
#include <map>

#include "tools/diagnose/findings/findings.hpp"
#include "tools/replay/policy.hpp"

namespace caulk::diagnose {
namespace {

// The pins of the line that holds the most free space in place.
struct WorstLine {
  const Pin* example = nullptr;
  std::size_t segments = 0;
  std::size_t unusable = 0;
};

WorstLine worst_line(const Occupancy& occupancy) {
  std::map<std::string, WorstLine> lines;
  WorstLine worst;
  for (const Pin& pin : occupancy.pins) {
    WorstLine& line = lines.try_emplace(pin.place, WorstLine{&pin}).first->second;
    ++line.segments;
    line.unusable += pin.unusable;
    if (line.unusable > worst.unusable) worst = line;
  }
  return worst;
}

Finding describe(const Occupancy& occupancy) {
  const Breakdown& parts = occupancy.parts;
  Finding finding{.kind = Cause::kFragmentation, .bytes = parts.unusable()};
  if (2 * parts.private_pools > parts.unusable()) {
    finding.evidence.push_back(fmt::format(
        "{} is idle in private pools (CUDA graphs or MemPool), which nothing else "
        "may use. Share one pool among graphs, or delete those that you no longer need.",
        Bytes{parts.private_pools}));
  } else if (2 * parts.other_streams > parts.unusable()) {
    finding.evidence.push_back(
        fmt::format("{} is idle in segments of other streams, and each stream reuses only its "
                    "own. Fewer, longer-lived streams strand less.",
                    Bytes{parts.other_streams}));
  }
  const WorstLine line = worst_line(occupancy);
  if (line.example == nullptr) return finding;
  const Pin& pin = *line.example;
  finding.site = finding.allocated_at = pin.site;
  const std::string company =
      pin.blocks_in_segment > 1
          ? fmt::format(", with {},", counted(pin.blocks_in_segment - 1, "other"))
          : "";
  finding.evidence.push_back(fmt::format(
      "A tensor of {} sits{} in a segment of {}, so that cannot be released. It is from {}.{}",
      Bytes{pin.size}, company, Bytes{pin.segment_size}, pin.place,
      line.segments > 1 ? fmt::format(" Tensors from there pin {} in {} segments.",
                                      Bytes{line.unusable}, line.segments)
                        : ""));
  return finding;
}

}  // namespace

Finding describe_fragmentation(const Crash& crash) {
  Finding finding = describe(crash.occupancy);
  const bool will_fit = crash.need.estimated <= room_of(crash.shortage);
  finding.headline = fmt::format("ran out of memory through FRAGMENTATION. Your data fits{}.",
                                 will_fit ? "" : " so far");
  finding.facts = crash.facts();
  if (!crash.need.reason.empty()) finding.evidence.push_back(crash.need.reason);
  finding.advice = crash.on_settings;
  const WorstLine line = worst_line(crash.occupancy);
  if (!finding.site.empty() && line.example != nullptr && 2 * line.unusable >= finding.bytes) {
    finding.advice.push_back(
        fmt::format("In the code: the tensor in the way is from {}. Free it sooner, keep it on the "
                    "CPU, or make it "
                    "before the large ones. empty_cache() cannot release a segment that is in use.",
                    line.example->place));
  }
  return finding;
}

bool may_be_fragmented(const Occupancy& occupancy) {
  return occupancy.parts.unusable() >= std::max(128 * kMiB, occupancy.parts.reserved / 10);
}

std::optional<Finding> find_fragmentation(const Run& run, const Occupancy& occupancy,
                                          const std::vector<Trial>& trials,
                                          const Platform& platform) {
  const Breakdown& parts = occupancy.parts;
  // A model cannot know how the memory lay when the history began, or what another allocator does.
  const bool is_modelled = run.trace.layout && run.trace.layout->is_modelled;
  const replay::PolicyName policy(run.trace.recorded_policy);
  const bool is_guess =
      is_modelled && (run.trace.starting_blocks > 0 || !(policy.is_pytorch() || policy.is_caulk()));
  if (is_guess || !may_be_fragmented(occupancy)) return std::nullopt;
  Finding finding = describe(occupancy);
  if (!run.has_history()) {
    if (parts.unusable() < std::max(256 * kMiB, parts.reserved / 4)) return std::nullopt;
    finding.headline =
        fmt::format("shows FRAGMENTATION: {} of its {} is idle but cannot be released.",
                    Bytes{parts.unusable()}, Bytes{parts.reserved});
    finding.advice = {
        "Requests that fit the gaps still use them, so this may be harmless. With no history, no "
        "setting can be tested."};
    return finding;
  }

  const std::size_t now = trials.empty() ? 0 : trials.front().needs.value_or(0);
  const auto helps = [&](const Trial& trial) {
    return minus(now, trial.needs.value_or(now)) >= std::max(128 * kMiB, now / 10);
  };
  const auto better = std::ranges::find_if(trials, helps);
  if (better == trials.end()) return std::nullopt;
  const std::size_t needs = better->needs.value_or(now);
  finding.bytes = now - needs;
  finding.headline =
      fmt::format("loses {} to FRAGMENTATION. It has not run out.", Bytes{finding.bytes});
  finding.facts = {{"Your tensors", run.live[run.focus], "at their peak"},
                   {"Smallest card", now, "with your settings, in a replay"}};
  finding.advice = {fmt::format("{}\nIn a replay, that needs only {}.",
                                platform.how_to_use(better->policy), Bytes{needs})};
  return finding;
}

}  // namespace caulk::diagnose
