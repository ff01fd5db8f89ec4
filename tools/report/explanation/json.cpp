#include <array>

#include "tools/report/explanation/writer.hpp"
#include "tools/report/json.hpp"
#include "tools/report/views.hpp"

namespace caulk::report {
namespace explanation {
namespace {

// In the order of `Field`.
constexpr auto kFieldKeys = std::to_array<const char*>(
    {"requested", "total", "free", "allocated", "reserved", "reserved_unallocated",
     "process_in_use", "private_pools", "allowed", "headroom", "device", "needed",
     "tokens_that_fit", "peak_allocated", "peak_reserved", "non_releasable", "ooms", "retries"});
static_assert(kFieldKeys.size() == logs::kFieldCount);

Json view_fields(const Message& message) {
  Json fields = Json::object();
  for (std::size_t i = 0; i < kFieldKeys.size(); ++i) {
    if (const std::optional<std::size_t> value = message.fields.at(i))
      fields[kFieldKeys.at(i)] = *value;
  }
  // What Metal lists as other allocations belongs to this very process.
  if (!message.other_processes.empty() && message.form != Form::kMetal)
    fields["other_processes"] = message.other_processes;
  return fields;
}

Json view_explanation(const Explanation& entry) {
  const Answer answer = answer_to(entry);
  return {{"verdict", name_of(entry.verdict)},
          {"fields", view_fields(entry.message)},
          {"advice", as_one_text(answer.advice)},
          {"summary", answer.headline},
          {"evidence", answer.evidence},
          {"limits", answer.limits},
          {"library", library_row(entry.message.library).key},
          {"framework",
           entry.framework == Framework::kNone ? Json() : Json(row_of(entry.framework).key)},
          {"count", entry.count},
          {"sources", sources_of(entry)},
          {"odd", entry.oddity.has_value()}};
}

}  // namespace
}  // namespace explanation

std::string to_json(const std::vector<diagnose::Explanation>& explanations) {
  return dump({{"messages", list(explanations, kUnlimited, explanation::view_explanation)}});
}

}  // namespace caulk::report
