// Which of a folder's runs an answer is about.
#pragma once

#include <string>

#include "tools/trace/job_runs.hpp"

namespace caulk::report {

// As in "2026-03-01T09:30:00Z".
std::string iso_time(trace::NotedTime time);

// Empty unless another run was set aside.
std::string describe(const trace::RunChoice& choice);

}  // namespace caulk::report
