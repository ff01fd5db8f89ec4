// Tells apart the runs of a job whose recordings lie in one folder.
//
// All that one `caulk run` starts is one launch, and is never split. A run is one launch, or those
// of several nodes or tasks. A launch is of an earlier run only if another began after its last
// recording and cannot have been its peer. So a doubt joins two runs, and drops no rank.
#pragma once

#include <chrono>
#include <cstddef>
#include <optional>
#include <span>
#include <vector>

#include "tools/trace/trace.hpp"

namespace caulk::trace {

using NotedTime = std::chrono::sys_time<std::chrono::microseconds>;

struct JobRun {
  NotedTime start = NotedTime::max();
  // Indices of its recordings.
  std::vector<std::size_t> recordings;
  bool has_run_out = false;
};

// Oldest first. A recording that does not name its launch is in none.
std::vector<JobRun> job_runs_in(std::span<const Trace* const> traces);

// Counts runs from 1, or is one of these.
enum class RunNumber : std::size_t { kLatest = 0, kAll = kUnlimited };

struct RunChoice {
  std::vector<JobRun> runs;
  // An index into `runs`, if the others were set aside.
  std::optional<std::size_t> chosen;
  // Recordings that may be of any run, and so were kept.
  std::size_t unplaced = 0;
};

// Throws `Error` if there is no such run.
RunChoice choose_run(std::span<const Trace* const> traces, RunNumber wanted);

}  // namespace caulk::trace
