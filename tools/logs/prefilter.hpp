// Picks out the parts of a log that are worth reading closely, in constant memory.
#pragma once

#include <functional>
#include <string_view>

#include "tools/trace/io/input.hpp"

namespace caulk::logs {

struct Passage {
  // Whole lines, unless one is too long; that is cut at a space.
  std::string_view text;
  // Text was skipped just before this passage.
  bool follows_a_gap = false;
};

// Gives the start of the input, its end, and all that is near a possible message.
void prefilter(trace::Input& input, const std::function<void(const Passage&)>& read);

}  // namespace caulk::logs
