#include "tools/trace/job_runs.hpp"

#include <algorithm>
#include <map>
#include <set>
#include <string_view>
#include <utility>

#include "tools/trace/reject.hpp"

namespace caulk::trace {
namespace {

// How long ranks wait for one that is late, by the defaults of torchrun and of NCCL's groups.
constexpr std::chrono::microseconds kLongestRendezvous = std::chrono::minutes(10);
// Far more than clocks differ under NTP, and less than it takes to mend a job and start it again.
constexpr std::chrono::microseconds kMostClockSkew = std::chrono::minutes(1);

struct Launch {
  NotedTime start = NotedTime::max();
  // Of its last recording. It may have lived on.
  NotedTime end = NotedTime::min();
  std::set<std::string_view> hosts;
  // Each is the size of a job, and a rank in it.
  std::set<std::pair<std::size_t, std::size_t>> seats;
  std::set<std::size_t> job_sizes;
  std::vector<std::size_t> recordings;
};

NotedTime noted_time(std::size_t microseconds) {
  return NotedTime(std::chrono::microseconds(microseconds));
}

// In the order of their starts.
std::vector<Launch> launches_in(std::span<const Trace* const> traces) {
  std::map<std::string_view, Launch> by_id;
  for (std::size_t i = 0; i < traces.size(); ++i) {
    const ProcessNotes& process = traces[i]->process;
    if (process.launch.empty() || process.launched_at_us == 0) continue;
    Launch& launch = by_id[process.launch];
    launch.start = std::min(launch.start, noted_time(process.launched_at_us));
    launch.end = std::max({launch.end, launch.start, noted_time(process.written_at_us)});
    launch.hosts.insert(process.host);
    if (process.rank && process.ranks) launch.seats.emplace(*process.ranks, *process.rank);
    if (process.rank || process.ranks) launch.job_sizes.insert(process.ranks.value_or(0));
    launch.recordings.push_back(i);
  }
  std::vector<Launch> launches;
  launches.reserve(by_id.size());
  for (auto& [id, launch] : by_id) launches.push_back(std::move(launch));
  std::ranges::stable_sort(launches, {}, &Launch::start);
  return launches;
}

template <typename T>
bool have_one_in_common(const std::set<T>& some, const std::set<T>& others) {
  return std::ranges::any_of(some, [&](const T& each) { return others.contains(each); });
}

std::chrono::microseconds skew_between(const Launch& one, const Launch& other) {
  return have_one_in_common(one.hosts, other.hosts) ? std::chrono::microseconds(0) : kMostClockSkew;
}

bool cannot_have_joined(const Launch& later, const Launch& earlier) {
  const std::chrono::microseconds gap = later.start - earlier.end;
  if (gap.count() <= 0) return false;
  if (gap > kLongestRendezvous || have_one_in_common(later.seats, earlier.seats)) return true;
  if (have_one_in_common(later.job_sizes, earlier.job_sizes) && !later.seats.empty()) return false;
  return gap > skew_between(later, earlier);
}

// For each launch, how many runs have followed its own.
std::vector<std::size_t> ages_of(const std::vector<Launch>& launches) {
  // Each is a launch, and the first that cannot have joined it.
  std::vector<std::pair<std::size_t, std::size_t>> turns;
  for (std::size_t i = 0; i < launches.size(); ++i) {
    const auto next = std::ranges::find_if(
        launches, [&](const Launch& each) { return cannot_have_joined(each, launches[i]); });
    if (next != launches.end()) turns.emplace_back(i, next - launches.begin());
  }
  std::vector<std::size_t> ages(launches.size());
  for (std::size_t i = launches.size(); i-- > 0;) {
    const Launch& launch = launches[i];
    for (std::size_t later = i + 1; later < launches.size(); ++later) {
      if (cannot_have_joined(launches[later], launch)) ages[i] = std::max(ages[i], ages[later] + 1);
    }
    // A rank that has left nothing in the next run goes with those that it ran beside.
    for (const auto& [peer, next] : turns) {
      if (launch.end < launches[next].start && launch.start < launches[peer].end &&
          launch.start + skew_between(launch, launches[peer]) < launches[peer].end)
        ages[i] = std::max(ages[i], ages[next] + 1);
    }
  }
  return ages;
}

bool has_run_out(const Trace& trace) { return trace.process.failures > 0; }

}  // namespace

std::vector<JobRun> job_runs_in(std::span<const Trace* const> traces) {
  const std::vector<Launch> launches = launches_in(traces);
  if (launches.empty()) return {};
  const std::vector<std::size_t> ages = ages_of(launches);
  std::vector<JobRun> runs(std::ranges::max(ages) + 1);
  for (std::size_t i = 0; i < launches.size(); ++i) {
    JobRun& run = runs[runs.size() - 1 - ages[i]];
    run.start = std::min(run.start, launches[i].start);
    for (const std::size_t recording : launches[i].recordings) {
      run.recordings.push_back(recording);
      run.has_run_out |= has_run_out(*traces[recording]);
    }
  }
  return runs;
}

RunChoice choose_run(std::span<const Trace* const> traces, RunNumber wanted) {
  RunChoice choice{.runs = job_runs_in(traces), .chosen = {}, .unplaced = traces.size()};
  for (const JobRun& run : choice.runs) choice.unplaced -= run.recordings.size();
  if (wanted == RunNumber::kAll) return choice;
  const std::size_t count = std::max<std::size_t>(choice.runs.size(), 1);
  const std::size_t number =
      wanted == RunNumber::kLatest ? count : static_cast<std::size_t>(wanted);
  if (number > count) reject("there is no run {}; the latest is run {}", number, count);
  if (count > 1) choice.chosen = number - 1;
  return choice;
}

}  // namespace caulk::trace
