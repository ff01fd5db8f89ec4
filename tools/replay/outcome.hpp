// What a replay found.
#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <vector>

#include "caulk/simulated_device.hpp"

namespace caulk::replay {

// The request that a policy could not serve, and its memory at that moment.
struct Failure {
  // Counts allocations and frees from 1.
  std::size_t operation = 0;
  std::size_t request = 0;
  std::size_t allocated = 0;
  std::size_t reserved = 0;
  std::size_t device_free = 0;
};

// The cards on which a replay would take every step as it did.
struct Capacities {
  std::size_t least = 0;
  std::size_t most = kUnlimited;
};

// A replay stops at its first failure, and its figures run to there.
struct Outcome {
  std::optional<Failure> failure;
  std::size_t peak_allocated = 0;
  std::size_t peak_reserved = 0;
  DeviceReport device;
  std::size_t peak_overflow = 0;
  // The share of the replayed operations after which a live block was in host memory.
  double share_in_overflow = 0;
  // Unset for a policy that looks at the size of the card.
  std::optional<Capacities> like_capacities{};

  bool fits() const { return !failure; }
};

struct LeastCapacity {
  std::size_t capacity = 0;
  Outcome outcome;
};

struct Mismatch {
  // Counts the history's allocations from 1.
  std::size_t allocation = 0;
  Address recorded{};
  Address placed{};
};

struct Placements {
  std::size_t matched = 0;
  std::size_t total = 0;
  std::optional<Mismatch> first_mismatch;
};

struct Result {
  std::string policy;
  Outcome outcome;
  // Set if the least capacity was searched for, and the policy fits in any.
  std::optional<LeastCapacity> least;
  std::optional<Placements> placements;
};

enum class CapacitySource { kNone, kOption, kRefusal, kCard };

// The results for one device of one trace.
struct Study {
  std::string trace;
  int device = 0;
  std::size_t operations = 0;
  std::size_t frees = 0;
  std::size_t peak_requested = 0;
  std::size_t capacity = kUnlimited;
  CapacitySource capacity_source = CapacitySource::kNone;
  bool searched_capacity = false;
  bool watched_hazards = true;
  std::vector<Result> results;
};

}  // namespace caulk::replay
