// The memory that the allocator held, through a run.
#pragma once

#include <cstddef>
#include <vector>

#include "tools/trace/trace.hpp"

namespace caulk::report {

// A block, a segment or a run of pages. It exists from the moment `from` until just before `until`.
struct Lifespan {
  std::size_t from = 0;
  std::size_t until = 0;
  std::size_t address = 0;
  std::size_t size = 0;
  // For a block, its holder. For reserved memory, 1 if it is pages.
  std::size_t tag = 0;
};

struct ReservedMemory {
  std::vector<Lifespan> pieces;
  // The bytes reserved at each moment.
  std::vector<std::size_t> bytes;
};

ReservedMemory follow_reserved_memory(const trace::DeviceTrace& device);

}  // namespace caulk::report
