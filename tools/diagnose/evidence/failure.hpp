// The figures of the request that failed.
#pragma once

#include <cstddef>
#include <optional>

#include "caulk/error.hpp"
#include "tools/diagnose/arithmetic.hpp"
#include "tools/diagnose/cause.hpp"
#include "tools/diagnose/evidence/occupancy.hpp"
#include "tools/diagnose/evidence/projection.hpp"

namespace caulk::diagnose {

struct Failure {
  std::size_t request = 0;
  Place place;
  // If that has no line of the user's, as in a backward pass: the latest request that has.
  std::optional<Place> after;
  Site site;
  Framework framework = Framework::kNone;

  Shortage shortage;
  std::size_t largest_gap = 0;
  // As the allocator itself would judge it, from that moment alone.
  Cause moment = Cause::kUnknown;
  Need need;
  std::optional<Projection> projection;

  // It comes from a replay on a smaller card, and was not recorded.
  bool is_predicted = false;
  // The program caught it and went on.
  bool was_survived = false;
  // It was no error: the snapshot was taken just before the request went into host memory.
  bool has_overflowed = false;

  // The most that the allocator could hold.
  std::size_t room() const { return shortage.reserved + shortage.device_free; }
  std::size_t outside() const { return minus(shortage.device_total, room()); }
  // A lower bound, and then the best estimate.
  std::size_t shortfall() const { return minus(need.shown, room()); }
  std::size_t estimated_shortfall() const { return minus(need.estimated, room()); }
};

// For a run that failed. If that was in a replay, `recorded` is the run that got through.
Failure examine_failure(const Run& run, const Run* recorded, const Occupancy& occupancy);

}  // namespace caulk::diagnose
