// One function for each finding. Those that return an optional test whether theirs holds.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "tools/diagnose/evidence/failure.hpp"
#include "tools/diagnose/evidence/growth.hpp"
#include "tools/diagnose/evidence/trials.hpp"
#include "tools/diagnose/findings/finding.hpp"

namespace caulk::diagnose {

// Another device that runs the same program.
struct Peer {
  Peer(DeviceName name, const Run& run);

  DeviceName name;
  // The largest request of each stack, by its signature.
  absl::flat_hash_map<std::size_t, std::size_t> largest_requests;
};
using Peers = std::span<const Peer* const>;

// ---- Faults of the program

// All of those below that hold, less any that another explains.
std::vector<Finding> find_faults(const Run& run, Peers peers);

std::optional<Finding> find_leak(const Run& run, const Growth& growth);
std::optional<Finding> find_pile(const Run& run);
// Blocks of the stacks marked in `excluded`, which may be empty, do not count.
std::optional<Finding> find_retained_activations(const Run& run, const std::vector<bool>& excluded);
std::optional<Finding> find_unneeded(const Run& run);
std::optional<Finding> find_failed_attempt(const Run& run);
std::optional<Finding> find_spike(const Run& run, Peers peers);
std::optional<Finding> find_stray_rank(const Run& run);

// ---- The failure itself

// What the figures of that moment decide, where that is neither fragmentation nor a full card.
std::vector<Finding> find_in_moment(const Run& run, const Failure& failure);
Finding describe_too_large(const Run& run, const Failure& failure);
std::optional<Finding> find_doubt(const Run& run);

// ---- Fragmentation

Finding describe_fragmentation(const Occupancy& occupancy);
// For a run that did not fail. A history must bear it out in `trials`.
bool may_be_fragmented(const Occupancy& occupancy);
std::optional<Finding> find_fragmentation(const Run& run, const Occupancy& occupancy,
                                          const std::vector<Trial>& trials);
// The first that needs a much smaller card than the recorded policy; null if there is none.
const Trial* first_worthwhile(const std::vector<Trial>& trials);

}  // namespace caulk::diagnose
