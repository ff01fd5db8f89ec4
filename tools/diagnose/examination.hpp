// Puts the findings of one device together, and orders them.
#pragma once

#include <span>

#include "tools/diagnose/findings/findings.hpp"
#include "tools/trace/io/input.hpp"

namespace caulk::diagnose {

// With `always_compare`, policies are tried even where no finding needs them.
DeviceDiagnosis examine(const Run& run, std::span<const Peer> peers, bool always_compare,
                        trace::Meter& meter);

}  // namespace caulk::diagnose
