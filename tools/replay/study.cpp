#include "tools/replay/study.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <utility>

#include "tools/replay/least_capacity.hpp"
#include "tools/replay/parallel.hpp"
#include "tools/replay/verify.hpp"
#include "tools/trace/reject.hpp"

namespace caulk::replay {
namespace {

std::vector<std::string> policies_for(const trace::DeviceTrace& trace, const Plan& plan) {
  if (!plan.policies.empty()) return plan.policies;
  const std::string& recorded = trace.recorded_policy;
  if (plan.verify) return {recorded};
  std::vector<std::string> policies =
      plan.search_capacity ? default_comparison() : std::vector<std::string>{"caulk"};
  if (std::ranges::count(policies, recorded) == 0) policies.insert(policies.begin(), recorded);
  return policies;
}

Result run_policy(const trace::DeviceTrace& trace, const PolicySpec& policy, const Plan& plan,
                  std::size_t capacity) {
  Result result;
  if (plan.verify) {
    result = verify(trace, policy.name);
  } else {
    result.policy = policy.name;
    result.outcome = replay(trace, policy, {capacity, plan.empty_cache, !plan.skips_hazards});
  }
  if (plan.search_capacity)
    result.least = find_least_capacity(trace, policy, plan.empty_cache, !plan.skips_hazards);
  return result;
}

Study prepare(const std::string& path, const trace::DeviceTrace& trace, const Plan& plan) {
  const auto [capacity, source] = plan.verify ? std::pair(kUnlimited, CapacitySource::kNone)
                                              : capacity_for(trace, plan.capacity);
  Study study{.trace = path,
              .device = trace.device,
              .operations = trace.operations,
              .frees = trace.frees,
              .peak_requested = trace.peak_requested,
              .capacity = capacity,
              .capacity_source = source,
              .searched_capacity = plan.search_capacity,
              .watched_hazards = !plan.skips_hazards,
              .results = {}};
  for (std::string& name : policies_for(trace, plan))
    study.results.emplace_back().policy = std::move(name);
  return study;
}

}  // namespace

std::pair<std::size_t, CapacitySource> capacity_for(const trace::DeviceTrace& trace,
                                                    std::optional<std::size_t> chosen) {
  if (chosen) return {*chosen, CapacitySource::kOption};
  if (const auto room = trace.room_at_first_refusal()) return {*room, CapacitySource::kRefusal};
  if (trace.room_at_start) return {*trace.room_at_start, CapacitySource::kCard};
  return {kUnlimited, CapacitySource::kNone};
}

std::vector<const trace::DeviceTrace*> devices_of(const trace::Trace& trace,
                                                  std::optional<int> device) {
  std::vector<const trace::DeviceTrace*> chosen;
  std::vector<int> numbers;
  for (const trace::DeviceTrace& each : trace.devices) {
    if (each.operations == 0) continue;
    numbers.push_back(each.device);
    if (device.value_or(each.device) == each.device) chosen.push_back(&each);
  }
  if (chosen.empty() && device && !numbers.empty()) {
    reject("{}: there are no requests on device {}, only on {}", trace.path, *device,
           fmt::join(numbers, ", "));
  }
  return chosen;
}

std::vector<Study> study(std::span<const trace::Trace> traces, const Plan& plan,
                         trace::Meter& meter) {
  struct Job {
    const trace::DeviceTrace* trace;
    std::size_t study;
    std::size_t result;
  };
  std::vector<Study> studies;
  std::vector<Job> jobs;
  for (const trace::Trace& trace : traces) {
    for (const trace::DeviceTrace* const device : devices_of(trace, plan.device)) {
      const Study& study = studies.emplace_back(prepare(trace.path, *device, plan));
      for (std::size_t i = 0; i < study.results.size(); ++i)
        jobs.push_back({device, studies.size() - 1, i});
    }
  }
  run_in_parallel(jobs.size(), meter, [&](std::size_t index) {
    Study& study = studies[jobs[index].study];
    Result& result = study.results[jobs[index].result];
    try {
      result = run_policy(*jobs[index].trace, parse_policy(result.policy), plan, study.capacity);
    } catch (const Error& error) {
      reject("{}: {}", study.trace, error.what());
    }
  });
  return studies;
}

}  // namespace caulk::replay
