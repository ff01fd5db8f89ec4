#include "tools/report/diagnosis/job_runs.hpp"

#include <fmt/chrono.h>

#include "tools/report/quantities.hpp"

namespace caulk::report {
namespace {

std::tm in_utc(trace::NotedTime time) {
  return fmt::gmtime(std::chrono::floor<std::chrono::seconds>(time).time_since_epoch().count());
}

// The last that ran out of memory, or else the last.
std::size_t other_worth_seeing(const trace::RunChoice& choice) {
  std::size_t best = choice.chosen == 0 ? 1 : 0;
  for (std::size_t i = 0; i < choice.runs.size(); ++i) {
    if (i != choice.chosen && choice.runs[i].has_run_out >= choice.runs[best].has_run_out) best = i;
  }
  return best;
}

}  // namespace

std::string iso_time(trace::NotedTime time) { return fmt::format("{:%FT%T}Z", in_utc(time)); }

std::string describe(const trace::RunChoice& choice) {
  if (!choice.chosen) return "";
  const std::size_t number = *choice.chosen + 1;
  const std::size_t other = other_worth_seeing(choice);
  std::string text = fmt::format(
      "The folder holds {} runs. This is {}, started {:%F %T} UTC. To see run {}{}, add --run={}.",
      choice.runs.size(),
      number == choice.runs.size() ? "the latest" : fmt::format("run {}", number),
      in_utc(choice.runs[*choice.chosen].start), other + 1,
      choice.runs[other].has_run_out ? ", which ran out of memory" : "", other + 1);
  if (choice.unplaced > 0)
    text += fmt::format(" It includes {} of no known run.", counted(choice.unplaced, "recording"));
  return text;
}

}  // namespace caulk::report
