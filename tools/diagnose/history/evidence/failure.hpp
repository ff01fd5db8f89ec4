// The moment at which a recording failed, with what its history adds.
#pragma once

#include <cstddef>
#include <optional>

#include "tools/diagnose/history/evidence/occupancy.hpp"
#include "tools/diagnose/history/evidence/projection.hpp"
#include "tools/diagnose/moment/moment.hpp"

namespace caulk::diagnose {

struct Failure : Moment {
  std::size_t request = 0;
  Place place;
  // If `place` has no line of the user's, as in a backward pass: the latest request that has.
  std::optional<Place> after;
  Site site;

  std::size_t largest_gap = 0;
  // What the request lacked, even if it could have joined that gap to all that was free.
  std::size_t lacking_for_request = 0;
  Need need;
  std::optional<Projection> projection;

  // The failure comes from a replay on a smaller card, and was not recorded.
  bool is_predicted = false;
  // The program caught the error and went on.
  bool was_survived = false;
  // There was no error: the snapshot was taken just before the request went into host memory.
  bool has_overflowed = false;

  // By how much the tensors alone were more than the room. It is 0 if waste made them fail.
  std::size_t excess() const { return minus(need.shown, room()); }
  std::size_t estimated_excess() const { return minus(need.estimated, room()); }
  // A lower bound on what the job lacked, which is never 0.
  std::size_t shortfall() const { return excess() > 0 ? excess() : lacking_for_request; }
};

// For a run that failed. If that was in a replay, `recorded` is the run that got through.
Failure examine_failure(const Run& run, const Run* recorded, const Platform& platform,
                        const Occupancy& occupancy);

}  // namespace caulk::diagnose
