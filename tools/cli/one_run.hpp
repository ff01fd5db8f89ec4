// The run of a folder that `diagnose` and `report` answer for.
#pragma once

#include <algorithm>
#include <vector>

#include "tools/report/diagnosis/job_runs.hpp"
#include "tools/trace/job_runs.hpp"
#include "tools/trace/reject.hpp"

namespace caulk::cli {

// Throws `Error` if the run has left nothing but the note of its start.
inline trace::RunChoice take_run(std::vector<trace::Trace>& traces, trace::RunNumber wanted) {
  trace::RunChoice choice = trace::keep_one_run(traces, wanted);
  const auto is_empty = [](const trace::Trace& each) { return each.devices.empty(); };
  if (choice.chosen && std::ranges::all_of(traces, is_empty)) {
    reject("this run has recorded no failure, and no memory to diagnose. {}",
           report::describe(choice));
  }
  return choice;
}

}  // namespace caulk::cli
