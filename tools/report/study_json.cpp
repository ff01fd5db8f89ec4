#include "tools/report/json.hpp"
#include "tools/report/study_views.hpp"

namespace caulk::report {
namespace {

Json figures_of(const replay::Outcome& outcome, bool watched_hazards) {
  const DeviceReport& device = outcome.device;
  Json calls = Json::object();
  for (std::size_t kind = 0; kind < kDriverCallKinds; ++kind) {
    calls[std::string(name_of(static_cast<DriverCall>(kind)))] = device.calls.at(kind);
  }
  Json bytes = Json::object();
  for (const DriverCall call :
       {DriverCall::kCreatePage, DriverCall::kReleasePage, DriverCall::kMap, DriverCall::kSetAccess,
        DriverCall::kUnmap, DriverCall::kCreateHostPage}) {
    bytes[std::string(name_of(call))] = device.bytes.at(static_cast<std::size_t>(call));
  }
  return {{"peak_allocated", outcome.peak_allocated},
          {"peak_reserved", outcome.peak_reserved},
          {"peak_overflow", outcome.peak_overflow},
          {"overflow_share", outcome.share_in_overflow},
          {"growth_us", device.growth_us},
          {"churn_us", device.churn_us},
          {"host_waits", device.host_waits},
          {"hazards", watched_hazards ? Json(device.total_hazards()) : Json()},
          {"driver_calls", calls},
          {"driver_bytes", bytes}};
}

Json json_of(const replay::Study& study, const replay::Result& result) {
  Json json = {{"trace", study.trace},
               {"device", study.device},
               {"policy", result.policy},
               {"operations", study.operations},
               {"frees", study.frees},
               {"capacity", study.capacity == kUnlimited ? Json() : Json(study.capacity)},
               {"fits", result.outcome.fits()},
               {"peak_requested", study.peak_requested}};
  json.update(figures_of(result.outcome, study.watched_hazards));
  if (const auto& failure = result.outcome.failure) {
    json["failure"] = {{"operation", failure->operation},
                       {"request", failure->request},
                       {"allocated", failure->allocated},
                       {"reserved", failure->reserved},
                       {"device_free", failure->device_free}};
  }
  if (study.searched_capacity) {
    json["min_capacity"] = result.least ? Json(result.least->capacity) : Json();
    json["at_min_capacity"] =
        result.least ? figures_of(result.least->outcome, study.watched_hazards) : Json();
  }
  if (result.placements) {
    json["placements_matched"] = result.placements->matched;
    json["placements_total"] = result.placements->total;
  }
  return json;
}

}  // namespace

std::string to_json(const std::vector<replay::Study>& studies) {
  Json results = Json::array();
  for (const replay::Study& study : studies) {
    for (const replay::Result& result : study.results) results.push_back(json_of(study, result));
  }
  return dump({{"results", results}});
}

}  // namespace caulk::report
