// The findings that the figures of the failure decide.
#include "tools/diagnose/findings/findings.hpp"
#include "tools/trace/pytorch_sizes.hpp"

namespace caulk::diagnose {
namespace {

std::size_t outside_of(const Shortage& shortage) {
  return minus(shortage.device_total, room_of(shortage));
}

Finding begin(const Crash& crash, Cause kind, std::size_t bytes, std::string headline) {
  const Site& site = crash.run.sites[crash.run.failing_stack()].site;
  return {.kind = kind,
          .bytes = bytes,
          .site = site,
          .allocated_at = site,
          .headline = std::move(headline),
          .facts = crash.facts()};
}

// Growing inputs, or a cache of keys and values.
bool steps_keep_growing(const Run& run) {
  constexpr std::size_t kSteps = 5;
  if (run.loops.empty() || run.loops.front().starts.size() <= kSteps + 1) return false;
  std::size_t later = kNever;
  auto end = run.loops.front().starts.rbegin();
  for (std::size_t i = 0; i < kSteps; ++i, ++end) {
    const std::size_t peak = *std::max_element(&run.live[end[1]], &run.live[end[0]] + 1);
    if (peak >= std::exchange(later, peak)) return false;
  }
  return true;
}

}  // namespace

Shortage shortage_of(const Run& run, const Occupancy& occupancy) {
  const Breakdown& parts = occupancy.parts;
  // What could be released is as good as free.
  const std::size_t reserved = parts.reserved - parts.releasable;
  const std::size_t room = std::max(reserved, run.room.value_or(run.card.value_or(0)));
  Shortage shortage{.device = run.trace.device,
                    .request = run.request(),
                    .allocated = reserved - parts.unusable(),
                    .reserved = reserved,
                    .split_idle = parts.unusable(),
                    .device_free = room - reserved,
                    .device_total = std::max(room, run.card.value_or(0))};
  // Of a card of unknown size, a request is oversized only if no context could explain the rest.
  if (!run.card && shortage.request > room && shortage.request < room + kLargestContext) {
    shortage.request = room;
  }
  // A segment is up to 20 MiB larger than its request.
  if (reserved + shortage.request + pytorch_sizes::kLargeSegment > run.limit)
    shortage.limit = run.limit;
  return shortage;
}

std::vector<Fact> Crash::facts() const {
  std::string asked = run.describe_failure();
  if (need.earlier_successes > 0)
    asked += fmt::format("; this size had worked {}", counted(need.earlier_successes, "time"));
  std::vector<Fact> facts = {{"Asked for", run.request(), asked},
                             {"Your tensors", shortage.allocated},
                             {"Held but unusable", shortage.split_idle,
                              occupancy.largest_gap > 0 && occupancy.largest_gap < run.request()
                                  ? fmt::format("the largest gap is {} too small",
                                                Bytes{run.request() - occupancy.largest_gap})
                                  : ""}};
  if (run.room) facts.push_back({"Free on the card", shortage.device_free});
  if (run.card && run.room) {
    facts.push_back({"Outside PyTorch", outside_of(shortage),
                     fmt::format("of a card of {}", Bytes{shortage.device_total})});
  }
  return facts;
}

Finding describe_oversized_request(const Crash& crash) {
  Finding finding =
      begin(crash, Cause::kOversizedRequest, crash.run.request(),
            fmt::format("was given an OVERSIZED REQUEST: {} for one tensor, where {} {}.",
                        Bytes{crash.run.request()},
                        crash.run.card ? "the whole card has" : "PyTorch could get only",
                        Bytes{crash.shortage.device_total}));
  finding.advice = {
      fmt::format("Check the shapes at {}. Look for a broadcast that you did not mean, a matrix of "
                  "all pairs, or an "
                  "input that was not resized. If the size is right, compute it in pieces.",
                  crash.run.describe_failure()),
      "No allocator setting helps."};
  return finding;
}

Finding describe_limit(const Crash& crash) {
  Finding finding =
      begin(crash, Cause::kLimit, crash.shortage.limit,
            fmt::format("hit a configured LIMIT of {}.{}", Bytes{crash.shortage.limit},
                        crash.run.room ? " The card had room." : ""));
  finding.advice = {fmt::format(
      "Raise the limit to {} or more. It comes from set_per_process_memory_fraction(), the setting "
      "per_process_memory_fraction, or Caulk's option limit.",
      Bytes{crash.need.estimated})};
  return finding;
}

Finding describe_external(const Crash& crash) {
  const std::size_t outside = outside_of(crash.shortage);
  Finding finding = begin(crash, Cause::kExternal, outside,
                          fmt::format("is full, and {} of it is held OUTSIDE PyTorch's allocator.",
                                      percent(outside, crash.shortage.device_total)));
  finding.advice = {
      fmt::format("Run nvidia-smi to see who holds the {}: another program, another rank that uses "
                  "this GPU, or "
                  "a library in this process (JAX, TensorFlow, NCCL). Up to 1 GiB of it is your "
                  "own CUDA context.",
                  Bytes{outside})};
  return finding;
}

std::vector<std::string> causes_outside_the_card(const Platform& platform) {
  const std::string host =
      "enlarge the page file, or memory= in .wslconfig, and try pin_memory=False and fewer loader "
      "workers.";
  return {platform.is_windows
              ? "On Windows the host's memory backs the card's: " + host
              : "Under Windows or WSL the host's memory may be what ran out: " + host,
          "Look for a cap: set_per_process_memory_fraction(), ulimit -v, a container's limit, MPS "
          "or a vGPU.",
          "Another process may have held the memory at that instant, or the driver may limit the "
          "size of one block. Check nvidia-smi and dmesg."};
}

Finding describe_unexplained(const Crash& crash, const Platform& platform) {
  Finding finding = begin(
      crash, Cause::kUnexplained, crash.run.request(),
      fmt::format("refused a request although {} was free. The trace leaves that UNEXPLAINED.",
                  Bytes{crash.shortage.device_free}));
  finding.advice = causes_outside_the_card(platform);
  return finding;
}

Finding describe_unknown(const Crash& crash) {
  Finding finding = begin(
      crash, Cause::kUnknown, crash.run.request(),
      "ran out of memory. The trace does not say how much was free, so the cause is UNKNOWN.");
  finding.advice = {
      "Give the error's own text to caulk explain, or name the card's size with --capacity."};
  return finding;
}

Finding describe_too_large(const Crash& crash) {
  const std::size_t room = room_of(crash.shortage);
  const std::size_t lacking = minus(crash.need.estimated, room);
  Finding finding = begin(crash, Cause::kTooLarge, std::max(lacking, crash.shortfall()),
                          "ran out of memory because the job is TOO LARGE for it.");
  finding.figures = {{"shortfall", crash.shortfall()}, {"estimated_need", crash.need.estimated}};
  if (!crash.run.room) {
    finding.evidence.push_back(
        fmt::format("It needed at least {}. The trace does not say how much was free.",
                    Bytes{crash.need.shown}));
  } else if (crash.shortfall() > 0) {
    finding.evidence.push_back(fmt::format(
        "It needed {} at that moment and had room for {}, so it is short by at least {}.",
        Bytes{crash.need.shown}, Bytes{room}, Bytes{crash.shortfall()}));
  } else {
    finding.evidence.push_back(
        fmt::format("It needed {} at that moment, {} of its room of {}, and the step was not over.",
                    Bytes{crash.need.shown}, percent(crash.need.shown, room), Bytes{room}));
  }
  if (!crash.need.reason.empty()) finding.evidence.push_back(crash.need.reason);
  if (steps_keep_growing(crash.run)) {
    finding.evidence.emplace_back(
        "Each of the last steps needed more than the one before, as with growing inputs or a cache "
        "of keys and values.");
  }
  finding.advice = ways_to_shrink(crash.need, std::max(finding.bytes, room / 20));
  finding.advice.insert(finding.advice.end(), crash.on_settings.begin(), crash.on_settings.end());
  return finding;
}

}  // namespace caulk::diagnose
