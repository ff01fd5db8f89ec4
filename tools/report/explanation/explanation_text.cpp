#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>

#include "tools/diagnose/wording.hpp"
#include "tools/report/diagnosis_views.hpp"
#include "tools/report/prose.hpp"

namespace caulk::report {
namespace {

using diagnose::Bytes;
using diagnose::Explanation;
using diagnose::Fact;
using diagnose::Field;

constexpr std::size_t kMostListed = 8;

std::string bars(std::vector<Fact> facts) {
  constexpr double kLongest = 40;
  std::size_t whole = 0;
  for (const Fact& fact : facts) whole += fact.bytes;
  for (Fact& fact : facts) {
    const auto length =
        static_cast<std::size_t>(std::ceil(kLongest * diagnose::ratio(fact.bytes, whole)));
    const char ink = &fact == &facts.front()                          ? '#'
                     : fact.label.find("utside") != std::string::npos ? '='
                                                                      : '.';
    fact.remark =
        std::string(length, ink) + (length > 0 && !fact.remark.empty() ? " " : "") + fact.remark;
  }
  return fact_lines(facts);
}

std::string who(const Explanation& explanation) {
  const std::vector<std::string>& sources = explanation.sources;
  if (sources.size() > 3)
    return fmt::format("{} and {} others", sources.front(), sources.size() - 1);
  return fmt::format("{}", fmt::join(sources, ", "));
}

std::string in_full(const Explanation& explanation) {
  const diagnose::Finding& finding = explanation.finding;
  std::string headline = finding.headline;
  if (explanation.count > 1)
    headline += fmt::format(" The log says so {} times.", explanation.count);
  if (!explanation.sources.empty()) headline += fmt::format(" This is from {}.", who(explanation));
  return sections({paragraph(headline), bars(finding.facts), paragraphs(finding.evidence),
                   "What to do\n" + numbered(finding.advice), paragraphs(explanation.limits)});
}

std::string in_brief(const Explanation& explanation) {
  const diagnose::Message& message = explanation.message;
  std::string text = explanation.sources.empty() ? "" : who(explanation) + ": ";
  text += name_of(explanation.finding.kind);
  if (message.form == diagnose::Form::kRetry) {
    return fmt::format("{} of a failed attempt, which PyTorch follows with another try",
                       diagnose::counted(explanation.count, "warning"));
  }
  for (const auto& [field, word] :
       {std::pair(Field::kRequested, "asked for"), std::pair(Field::kAllocated, "in use"),
        std::pair(Field::kFree, "free")}) {
    if (const std::optional<std::size_t> bytes = message[field])
      text += fmt::format(", {} {}", Bytes{*bytes}, word);
  }
  if (message.form == diagnose::Form::kSummary) text += " (from a table)";
  return explanation.count > 1 ? fmt::format("{} ({} times)", text, explanation.count) : text;
}

}  // namespace

std::string to_text(const std::vector<Explanation>& explanations) {
  // One rank's trouble often brings the others down, so it is the one to explain.
  const auto odd = std::ranges::find_if(
      explanations, [](const Explanation& each) { return !each.oddity.empty(); });
  const Explanation& lead = odd != explanations.end() ? *odd : explanations.front();
  std::string rest;
  std::size_t listed = 0;
  for (const Explanation& each : explanations) {
    if (&each == &lead || (++listed > kMostListed && &each != &explanations.back())) continue;
    if (listed > kMostListed + 1)
      rest += fmt::format("  ... {} more, which --json lists\n", listed - kMostListed - 1);
    rest += paragraph(in_brief(each), "  ");
  }
  return sections({lead.oddity.empty() ? ""
                                       : paragraph(fmt::format("The odd one out is {}: {}.",
                                                               who(lead), lead.oddity)),
                   in_full(lead), rest.empty() ? "" : "Also in the text\n" + rest});
}

}  // namespace caulk::report
