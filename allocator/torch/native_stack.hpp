// The calling thread's C++ stack, as far as the names that libraries export can tell it.
#pragma once

#include <string>
#include <string_view>

namespace caulk::torch {

// The mangled name of the innermost exported function whose name begins with `prefix`, or "" if
// there is none among the innermost `depth` frames. It is slow, and may take the loader's lock.
std::string innermost_function(std::string_view prefix, int depth);

}  // namespace caulk::torch
