// The run of a folder that `diagnose` and `report` answer for.
#pragma once

#include <algorithm>
#include <vector>

#include "tools/diagnose/history/job.hpp"
#include "tools/report/diagnosis/job_runs.hpp"
#include "tools/trace/job_runs.hpp"
#include "tools/trace/reject.hpp"

namespace caulk::cli {

// Removes the recordings of the other runs. Throws `Error` if the run has left nothing but the note
// of its start.
inline trace::RunChoice take_run(diagnose::Recordings& recordings, trace::RunNumber wanted) {
  trace::RunChoice choice = trace::choose_run(diagnose::traces_of(recordings), wanted);
  if (!choice.chosen) return choice;
  for (std::size_t run = 0; run < choice.runs.size(); ++run) {
    if (run == choice.chosen) continue;
    for (const std::size_t i : choice.runs[run].recordings) recordings[i].reset();
  }
  std::erase(recordings, nullptr);
  const auto is_empty = [](const auto& each) { return each->trace().devices.empty(); };
  if (std::ranges::all_of(recordings, is_empty)) {
    reject("this run has recorded no failure, and no memory to diagnose. {}",
           report::describe(choice));
  }
  return choice;
}

}  // namespace caulk::cli
