#include <fmt/format.h>

#include "tools/report/diagnosis_views.hpp"
#include "tools/report/json.hpp"

namespace caulk::report {
namespace {

using namespace diagnose;  // NOLINT(google-build-using-namespace): this file shows that one's
                           // types.

Json lines_of(const Site& site) {
  return list(site, 100, [](const trace::Frame& frame) {
    return fmt::format("{}:{}", frame.file.substr(0, 4096), frame.line);
  });
}

Json facts_of(const Finding& finding) {
  return list(finding.facts, kUnlimited, [](const Fact& fact) {
    return Json{{"label", fact.label}, {"bytes", fact.bytes}, {"remark", fact.remark}};
  });
}

Json view_finding(const Finding& finding) {
  Json json = {
      {"kind", name_of(finding.kind)},        {"bytes", finding.bytes},
      {"site", lines_of(finding.site)},       {"advice", advice_of(finding)},
      {"summary", "It " + finding.headline},  {"allocated_at", lines_of(finding.allocated_at)},
      {"kept_at", lines_of(finding.kept_at)}, {"facts", facts_of(finding)},
      {"evidence", finding.evidence}};
  for (const auto& [key, value] : finding.figures) json[key] = value;
  return json;
}

Json view_breakdown(const Breakdown& parts) {
  return {{"reserved", parts.reserved},           {"requested", parts.requested},
          {"rounding", parts.rounding},           {"pinned", parts.pinned},
          {"other_streams", parts.other_streams}, {"private_pools", parts.private_pools},
          {"pending_frees", parts.pending_frees}, {"releasable", parts.releasable}};
}

Json view_pin(const Pin& pin) {
  return {{"place", pin.place},
          {"site", lines_of(pin.site)},
          {"bytes", pin.size},
          {"segment", pin.segment_size},
          {"pins", pin.unusable}};
}

Json view_holding(const Holding& holding) {
  return {{"place", holding.name},
          {"site", lines_of(holding.site)},
          {"bytes", holding.bytes},
          {"blocks", holding.blocks}};
}

Json view_trial(const Trial& trial) {
  return {{"policy", trial.policy},
          {"needs", or_null(trial.needs)},
          {"fits", trial.fits},
          {"cures", trial.is_cure},
          {"peak_reserved", trial.peak_reserved},
          {"churn_us", trial.churn_us},
          {"remark", trial.remark}};
}

Json view_change(const Change& change) {
  return {{"place", change.name},
          {"site", lines_of(change.site)},
          {"before", change.before},
          {"after", change.after}};
}

}  // namespace

Json json_of(const DeviceDiagnosis& device) {
  Json failure;
  if (device.failure) {
    failure = {{"request", device.failure->request},
               {"site", lines_of(device.failure->site)},
               {"predicted", device.failure->is_predicted}};
  }
  Json roles = Json::object();
  for (const Holding& role : device.roles) roles[role.name] = role.bytes;
  return {{"trace", device.trace},
          {"device", device.device},
          {"verdict", name_of(device.verdict())},
          {"findings", list(device.findings, kUnlimited, view_finding)},
          {"failure", failure},
          {"peak_requested", device.peak_requested},
          {"peak_reserved", device.peak_reserved},
          {"steps", device.steps},
          {"card", or_null(device.card)},
          {"room", or_null(device.room)},
          {"breakdown", view_breakdown(device.breakdown)},
          {"pinning_blocks", list(device.pins, 10, view_pin)},
          {"holders", list(device.sites, 50, view_holding)},
          {"roles", roles},
          {"trials", list(device.trials, kUnlimited, view_trial)},
          {"caveats", device.caveats}};
}

std::string to_json(const Diagnosis& diagnosis) {
  Json json = {{"verdict", name_of(diagnosis.devices[diagnosis.lead].verdict())},
               {"lead", diagnosis.lead},
               {"odd", diagnosis.odd_ones},
               {"left_out", diagnosis.left_out},
               {"devices", list(diagnosis.devices, kUnlimited, json_of)}};
  if (const auto& comparison = diagnosis.comparison) {
    json["baseline"] = {{"trace", comparison->baseline},
                        {"verdict", name_of(comparison->verdict_before)},
                        {"peak_requested", comparison->peak_before},
                        {"changes", list(comparison->changes, 100, view_change)}};
  }
  return dump(json);
}

}  // namespace caulk::report
