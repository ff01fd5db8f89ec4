// A run over time, in a bounded size, for drawing.
#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "tools/diagnose/run.hpp"

namespace caulk::diagnose {

// A block, a segment or a run of pages. It exists at the moments after `born`, up to `died`.
struct Lifespan {
  std::size_t born = 0;
  std::size_t died = 0;
  // Its address, with the space that nothing ever uses taken out.
  std::size_t offset = 0;
  std::size_t size = 0;
  // For a block, an index into `places`. For memory, 1 if it is pages.
  std::size_t tag = 0;
};

struct Chart {
  std::size_t first = 0;
  std::size_t last = 0;
  std::size_t focus = 0;
  // The most in each of some equal stretches.
  std::vector<std::size_t> allocated;
  std::vector<std::size_t> reserved;
  std::vector<std::size_t> failures;

  std::vector<Lifespan> memory;
  std::vector<Lifespan> blocks;
  std::vector<std::string> places;
  // If not empty, the lifespans are complete only at these moments.
  std::vector<std::size_t> stops;
  // Not even there: the smallest were left out.
  bool is_partial = false;
};

Chart make_chart(const Run& run, std::size_t most_lifespans);

}  // namespace caulk::diagnose
