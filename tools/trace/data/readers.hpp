// Each reads one value into a tree, or throws `Error` with the place of the fault.
#pragma once

#include "tools/trace/data/tree.hpp"
#include "tools/trace/io/input.hpp"

namespace caulk::trace {

// Protocols 2 to 5. It has no way to import, call or construct anything.
Value read_pickle(Input& input, Tree& tree);
Value read_json(Input& input, Tree& tree);

}  // namespace caulk::trace
