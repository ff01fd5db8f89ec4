#include "absl/strings/str_replace.h"
#include "report_page.hpp"
#include "tools/report/diagnosis_views.hpp"
#include "tools/report/json.hpp"
#include "tools/trace/printable.hpp"

namespace caulk::report {
namespace {

// Five numbers each, in one list.
Json flatten(const std::vector<diagnose::Lifespan>& lifespans) {
  Json numbers = Json::array();
  for (const diagnose::Lifespan& each : lifespans) {
    for (const std::size_t number :
         {each.born, each.died - each.born, each.offset, each.size, each.tag})
      numbers.push_back(number);
  }
  return numbers;
}

// Whole stacks could be of any size, and the page names places without them.
void drop_stacks(Json& json) {
  for (const char* key : {"site", "allocated_at", "kept_at", "holders"}) {
    if (json.is_object()) json.erase(key);
  }
  if (!json.is_structured()) return;
  for (Json& child : json) drop_stacks(child);
}

Json view(const diagnose::DeviceDiagnosis& device, const diagnose::Chart& chart) {
  Json json = json_of(device);
  drop_stacks(json);
  json["trace"] = printable(device.trace);
  json["name"] = device.subject();
  json["moment"] = device.moment;
  json["timeline"] = {{"first", chart.first},
                      {"last", chart.last},
                      {"focus", chart.focus},
                      {"allocated", chart.allocated},
                      {"reserved", chart.reserved},
                      {"failures", chart.failures},
                      {"memory", flatten(chart.memory)},
                      {"blocks", flatten(chart.blocks)},
                      {"places", chart.places},
                      {"stops", chart.stops},
                      {"partial", chart.is_partial}};
  return json;
}

}  // namespace

std::string to_html(const diagnose::Diagnosis& diagnosis, const std::vector<Chapter>& chapters) {
  Json data = {{"chapters", Json::array()},
               {"omitted", diagnosis.devices.size() - chapters.size()}};
  for (const Chapter& chapter : chapters)
    data["chapters"].push_back(view(diagnosis.devices[chapter.device], chapter.chart));
  // With no `<`, nothing in the data can end its element.
  const std::string text = absl::StrReplaceAll(dump(data, -1), {{"<", "\\u003c"}});
  return absl::StrReplaceAll(
      kReportPage,
      {{"/*STYLE*/", kReportStyle}, {"/*SCRIPT*/", kReportScript}, {"/*DATA*/", text}});
}

}  // namespace caulk::report
