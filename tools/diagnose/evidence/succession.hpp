// Tells the snapshots of one process from those of several ranks.
#pragma once

#include "tools/diagnose/evidence/run.hpp"

namespace caulk::diagnose {

// Whether `later` is the same device of the same process, further on.
bool continues(const Run& later, const Run& earlier);

}  // namespace caulk::diagnose
