#include "tools/report/diagnosis_views.hpp"
#include "tools/report/json.hpp"

namespace caulk::report {
namespace {

using diagnose::Explanation;
using diagnose::Form;
using diagnose::kFieldNames;
using diagnose::Message;

Json view_explanation(const Explanation& explanation) {
  const Message& message = explanation.message;
  Json fields = Json::object();
  for (std::size_t i = 0; i < kFieldNames.size(); ++i) {
    if (const std::optional<std::size_t> value = message.fields.at(i))
      fields[std::string(kFieldNames.at(i))] = *value;
  }
  if (!message.other_processes.empty() && message.form != Form::kMetal)
    fields["other_processes"] = message.other_processes;
  return {{"verdict", name_of(explanation.finding.kind)},
          {"fields", fields},
          {"advice", advice_of(explanation.finding)},
          {"summary", explanation.finding.headline},
          {"evidence", explanation.finding.evidence},
          {"limits", explanation.limits},
          {"count", explanation.count},
          {"sources", explanation.sources},
          {"odd", !explanation.oddity.empty()}};
}

}  // namespace

std::string to_json(const std::vector<Explanation>& explanations) {
  return dump({{"messages", list(explanations, kUnlimited, view_explanation)}});
}

}  // namespace caulk::report
