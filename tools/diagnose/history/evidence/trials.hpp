// Tests allocator settings by replay, so that none is recommended on faith.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "tools/diagnose/history/evidence/need.hpp"
#include "tools/diagnose/moment/platform.hpp"
#include "tools/replay/shared_replays.hpp"
#include "tools/trace/io/input.hpp"

namespace caulk::diagnose {

struct PolicyTrial {
  // As `--policy` names it.
  std::string policy;
  // The least capacity; unset if no card is enough.
  std::optional<std::size_t> needs{};
  // In the room that the run had, as `peak_reserved` and `churn_us` are.
  bool fits = false;
  std::size_t peak_reserved = 0;
  std::uint64_t churn_us = 0;
  // The policy fits with room to spare for the rest of the step, where the recorded policy does
  // not.
  bool is_cure = false;
  // Why the policy could not replay this trace at all.
  std::string error{};
};

// The recorded policy, then those that could be used on this platform, PyTorch's own first.
// `need` is null unless the run fails in its room.
std::vector<PolicyTrial> run_trials(const Run& run, const Platform& platform, const Need* need,
                                    replay::SharedReplays& replays, trace::Meter& meter);

// The recorded policy fails in a replay too, so the other trials mean something.
inline bool is_reproduced(const std::vector<PolicyTrial>& trials) {
  return !trials.empty() && !trials.front().fits && trials.front().error.empty();
}

// The host memory with which Caulk gets through the run in its room, given at most `limit`.
std::optional<std::size_t> overflow_needed(const Run& run, std::size_t limit,
                                           replay::SharedReplays& replays);

// Calls of `empty_cache` in a loop that runs as well without them.
struct NeedlessEmptying {
  std::size_t calls = 0;
  // The modelled time that the calls cost in the driver.
  std::uint64_t driver_us = 0;
};

// For a run that did not fail.
std::optional<NeedlessEmptying> find_needless_emptying(const Run& run,
                                                       replay::SharedReplays& replays);

}  // namespace caulk::diagnose
