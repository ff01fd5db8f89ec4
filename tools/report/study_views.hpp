// The results of `replay` and `compare`, for people and for programs.
#pragma once

#include <string>
#include <vector>

#include "tools/replay/outcome.hpp"

namespace caulk::report {

std::string to_text(const std::vector<replay::Study>& studies);
std::string to_json(const std::vector<replay::Study>& studies);

}  // namespace caulk::report
