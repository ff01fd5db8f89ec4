// Finds the steps of a program, from its annotations and from the lines that recur.
#pragma once

#include <cstddef>
#include <vector>

namespace caulk::diagnose {

struct Run;

// One level of the program's loops. The last step runs to `Run::end`.
struct Loop {
  std::vector<std::size_t> starts;
  bool is_training = false;
  // The loop was found only from a line that recurs.
  bool is_inferred = false;

  // The step that holds an op; 0 for those before the first.
  std::size_t step_of(std::size_t moment) const;
};

// In the order of `Run::loops`. The layers of a model are not steps.
std::vector<Loop> find_loops(const Run& run);

}  // namespace caulk::diagnose
