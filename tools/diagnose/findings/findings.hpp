// One function for each finding. Those that return an optional test whether theirs holds.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "caulk/error.hpp"
#include "tools/diagnose/breakdown.hpp"
#include "tools/diagnose/need_estimate.hpp"
#include "tools/diagnose/platform.hpp"
#include "tools/diagnose/run.hpp"
#include "tools/diagnose/wording.hpp"

namespace caulk::diagnose {

struct Leak {
  Finding finding;
  // Indexed by stack.
  std::vector<bool> is_leaking;
  // The moment that it began.
  std::size_t since = 0;
};

std::optional<Leak> find_leak(const Run& run);

struct Peer {
  std::string name;
  const Run* run = nullptr;
};

std::optional<Finding> find_spike(const Run& run, std::span<const Peer> peers);

// Blocks of the stacks marked in `excluded`, which may be empty, do not count.
std::optional<Finding> find_retained(const Run& run, const std::vector<bool>& excluded);

// The most that a CUDA context and its libraries take.
inline constexpr std::size_t kLargestContext = 3 * kGiB / 2;

// The most that the allocator could hold.
inline std::size_t room_of(const Shortage& shortage) {
  return shortage.reserved + shortage.device_free;
}

// The figures of a failure.
struct Crash {
  const Run& run;
  const Occupancy& occupancy;
  const NeedEstimate& need;
  Shortage shortage;
  // By `advise_on_settings`.
  std::vector<std::string> on_settings;

  // A lower bound.
  std::size_t shortfall() const { return minus(need.shown, room_of(shortage)); }
  // The request, and where the card's memory was.
  std::vector<Fact> facts() const;
};

Shortage shortage_of(const Run& run, const Occupancy& occupancy);
Finding describe_oversized_request(const Crash& crash);
Finding describe_limit(const Crash& crash);
Finding describe_external(const Crash& crash);
Finding describe_unexplained(const Crash& crash, const Platform& platform);
Finding describe_too_large(const Crash& crash);
Finding describe_unknown(const Crash& crash);
Finding describe_fragmentation(const Crash& crash);

// For a run that did not fail. A history must bear it out in `trials`.
bool may_be_fragmented(const Occupancy& occupancy);
std::optional<Finding> find_fragmentation(const Run& run, const Occupancy& occupancy,
                                          const std::vector<Trial>& trials,
                                          const Platform& platform);

// Why a driver may refuse memory that it reports as free.
std::vector<std::string> causes_outside_the_card(const Platform& platform);

}  // namespace caulk::diagnose
