// Where each block and segment lay, at as many of a run's moments as the page has room for.
#pragma once

#include <cstddef>
#include <vector>

#include "tools/diagnose/history/evidence/run.hpp"
#include "tools/report/page/chart_holders.hpp"
#include "tools/report/page/packed_numbers.hpp"
#include "tools/report/page/reserved_memory.hpp"

namespace caulk::report {

struct PackedMap {
  // Lifespans in order of address. Each is its distance from the address before, its first moment,
  // its count of moments, its size and its tag. Space that nothing ever uses is taken out.
  PackedNumbers reserved;
  PackedNumbers blocks;
  // If there are any, the lifespans are complete only at these moments, which ascend.
  PackedNumbers stops;
  // The smallest lifespans were left out, even at the stops.
  bool is_partial = false;

  std::size_t page_bytes() const { return reserved.size() + blocks.size() + stops.size(); }
};

// The map runs from the moment `first` to the end of the history.
PackedMap pack_map(const diagnose::Run& run, const RankedHolders& ranked,
                   const std::vector<Lifespan>& reserved, std::size_t first,
                   std::size_t most_page_bytes);

}  // namespace caulk::report
