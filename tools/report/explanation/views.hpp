// The results of `explain`, for people and for programs.
#pragma once

#include <string>
#include <vector>

#include "tools/explain/explanation.hpp"

namespace caulk::report {

// There must be at least one.
std::string to_text(const std::vector<explain::Explanation>& explanations);
std::string to_json(const std::vector<explain::Explanation>& explanations);

}  // namespace caulk::report
