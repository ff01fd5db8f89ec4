// Finds the steps of a program, from its annotations and from the lines that recur.
#pragma once

#include <vector>

#include "tools/diagnose/run.hpp"

namespace caulk::diagnose {

// In the order of `Run::loops`. The layers of a model are not steps.
std::vector<Loop> find_loops(const Run& run);

}  // namespace caulk::diagnose
