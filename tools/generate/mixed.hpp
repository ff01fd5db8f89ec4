// A family of jobs, one for each seed, in which to search for an allocator's worst case.
#pragma once

#include <cstddef>

namespace caulk::generate {

class Program;

// A few phases drawn by chance, each with its own sizes, survivors and streams, and then a demand
// for all the room that they have left.
void mixed(Program& program, std::size_t steps);

}  // namespace caulk::generate
