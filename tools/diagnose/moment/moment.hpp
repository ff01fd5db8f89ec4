// The instant at which a request failed, as either a message or a recording shows it.
#pragma once

#include <algorithm>
#include <cstddef>

#include "caulk/error.hpp"
#include "tools/diagnose/moment/arithmetic.hpp"
#include "tools/diagnose/moment/cause.hpp"
#include "tools/diagnose/moment/frames.hpp"
#include "tools/diagnose/moment/frameworks.hpp"
#include "tools/diagnose/moment/platform.hpp"
#include "tools/diagnose/moment/thresholds.hpp"

namespace caulk::diagnose {

struct Moment {
  // A figure that the source lacks is worked out from the others, or else is 0.
  Shortage shortage;
  // As far as this moment alone can show it. A history may overturn it.
  Cause verdict = Cause::kUnknown;
  Framework framework = Framework::kNone;
  Phase phase = Phase::kUnknown;
  Platform platform;

  // The most that the allocator could hold.
  std::size_t room() const { return shortage.reserved + shortage.device_free; }
  std::size_t outside() const { return minus(shortage.device_total, room()); }
  std::size_t idle() const { return minus(shortage.reserved, shortage.allocated); }
  // What the request would have left, had there been no waste at all.
  std::size_t spare() const { return minus(idle() + shortage.device_free, shortage.request); }
  // What the request lacked even with all the idle cache in use.
  std::size_t lacking() const {
    // Under Windows the tensors alone can be more than the card.
    return std::max(minus(shortage.request, shortage.device_free + idle()),
                    minus(shortage.allocated + shortage.request, shortage.device_total));
  }
  // Whether that much of the card is more than ordinary waste.
  bool is_notable(std::size_t bytes) const {
    return thresholds::kNotableShare.is_reached_by(bytes, shortage.device_total);
  }
};

}  // namespace caulk::diagnose
