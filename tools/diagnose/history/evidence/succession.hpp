// Tells the snapshots of one process from those of several ranks.
#pragma once

#include "tools/diagnose/history/evidence/run.hpp"

namespace caulk::diagnose {

// Whether `later` is the same device of the same process, further on.
bool continues(const Run& later, const Run& earlier);

// Where `later` continues `earlier`: the failure in `earlier` is the very one that ended the
// process.
bool is_same_ending(const Run& later, const Run& earlier);

}  // namespace caulk::diagnose
