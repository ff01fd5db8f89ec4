#include "tools/replay/study.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <future>
#include <utility>

#include "tools/replay/least_capacity.hpp"
#include "tools/replay/verify.hpp"
#include "tools/trace/reject.hpp"

namespace caulk::replay {
namespace {

std::vector<std::string> policies_for(const trace::DeviceTrace& trace, const Plan& plan) {
  if (!plan.policies.empty()) return plan.policies;
  const std::string recorded = trace.recorded_policy.empty() ? "pytorch" : trace.recorded_policy;
  if (plan.verify) return {recorded};
  std::vector<std::string> policies =
      plan.search_capacity ? default_comparison() : std::vector<std::string>{"caulk"};
  if (std::ranges::count(policies, recorded) == 0) policies.insert(policies.begin(), recorded);
  return policies;
}

std::pair<std::size_t, CapacitySource> capacity_for(const trace::DeviceTrace& trace,
                                                    const Plan& plan) {
  if (plan.verify) return {kUnlimited, CapacitySource::kNone};
  if (plan.capacity) return {*plan.capacity, CapacitySource::kOption};
  if (trace.room_at_refusal) return {*trace.room_at_refusal, CapacitySource::kRefusal};
  if (trace.room_at_start) return {*trace.room_at_start, CapacitySource::kCard};
  return {kUnlimited, CapacitySource::kNone};
}

Result run_policy(const trace::DeviceTrace& trace, const PolicySpec& policy, const Plan& plan,
                  std::size_t capacity) {
  Result result;
  if (plan.verify) {
    result = verify(trace, policy.name);
  } else {
    result.policy = policy.name;
    result.outcome = replay(trace, policy, {capacity, plan.empty_cache});
  }
  if (plan.search_capacity) result.least = find_least_capacity(trace, policy, plan.empty_cache);
  return result;
}

Study study_device(const std::string& path, const trace::DeviceTrace& trace, const Plan& plan) {
  const auto [capacity, source] = capacity_for(trace, plan);
  std::vector<std::future<Result>> runs;
  for (const std::string& name : policies_for(trace, plan)) {
    runs.push_back(std::async(std::launch::async, run_policy, std::cref(trace), parse_policy(name),
                              std::cref(plan), capacity));
  }
  Study study{.trace = path,
              .device = trace.device,
              .operations = trace.operations,
              .frees = trace.frees,
              .peak_requested = trace.peak_requested,
              .capacity = capacity,
              .capacity_source = source,
              .searched_capacity = plan.search_capacity,
              .results = {}};
  for (std::future<Result>& run : runs) study.results.push_back(run.get());
  return study;
}

}  // namespace

std::vector<Study> study(const trace::Trace& trace, const Plan& plan) {
  std::vector<Study> studies;
  std::vector<int> devices;
  for (const trace::DeviceTrace& each : trace.devices) {
    devices.push_back(each.device);
    if (plan.device.value_or(each.device) != each.device) continue;
    try {
      studies.push_back(study_device(trace.path, each, plan));
    } catch (const Error& error) {
      reject("{}: {}", trace.path, error.what());
    }
  }
  if (studies.empty() && plan.device && !devices.empty()) {
    reject("{}: there are no requests on device {}, only on {}", trace.path, *plan.device,
           fmt::join(devices, ", "));
  }
  return studies;
}

}  // namespace caulk::replay
