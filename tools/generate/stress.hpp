// Workloads that each press on one weakness of an allocator, and resemble no whole job.
#pragma once

#include <cstddef>

namespace caulk::generate {

class Program;

void emptied_each_step(Program& program, std::size_t steps);
void emptied_large(Program& program, std::size_t steps);
void holes_between_keepers(Program& program, std::size_t steps);
void survivors_after_transient(Program& program, std::size_t steps);
void survivors_of_like_size(Program& program, std::size_t steps);
void streams_that_keep(Program& program, std::size_t steps);
void small_then_large(Program& program, std::size_t steps);
void pool_per_request(Program& program, std::size_t steps);

}  // namespace caulk::generate
