#include <fmt/ranges.h>

#include <algorithm>

#include "tools/report/explanation/writer.hpp"
#include "tools/report/views.hpp"

namespace caulk::report {
namespace explanation {
namespace {

// Keeps an answer to one screen.
constexpr std::size_t kMostListed = 8;
// Keeps a list of ranks to one line.
constexpr std::size_t kMostSourcesNamed = 3;

// As in JSON, except that one message shows no more than that the card is full.
std::string_view verdict_of(const Explanation& entry) {
  return entry.verdict == Cause::kTooLarge ? "full" : name_of(entry.verdict);
}

std::string who(const Explanation& entry) {
  const std::vector<std::string> sources = sources_of(entry);
  if (sources.size() > kMostSourcesNamed)
    return fmt::format("{} and {} others", sources.front(), sources.size() - 1);
  return fmt::format("{}", fmt::join(sources, ", "));
}

std::string why_it_is_odd(const Explanation& entry) {
  if (!entry.oddity) return "";
  const auto [field, usual] = *entry.oddity;
  const std::string reason = field ? fmt::format("it {} {}, and a usual rank {}",
                                                 field == Field::kRequested ? "asked for" : "held",
                                                 Bytes{entry.message.or_zero(*field)}, Bytes{usual})
                                   : fmt::format("its verdict is {}", verdict_of(entry));
  return paragraph(fmt::format("The odd one out is {}: {}.", who(entry), reason));
}

std::string in_full(const Explanation& entry) {
  const Answer answer = answer_to(entry);
  std::string headline = answer.headline;
  if (entry.count > 1 && !entry.stands_for_the_rest)
    headline += fmt::format(" The log says so {} times.", entry.count);
  if (!entry.sources.empty()) headline += fmt::format(" This is from {}.", who(entry));
  return sections({why_it_is_odd(entry), paragraph(headline), body_of(answer)});
}

std::string in_brief(const Explanation& entry) {
  const Message& message = entry.message;
  if (message.form == Form::kRetry) {
    return fmt::format("{} of a failed attempt, after which the program went on",
                       counted(entry.count, "warning"));
  }
  if (message.form == Form::kMonitor) return "nvidia-smi: " + answer_to(entry).evidence.front();
  if (message.form == Form::kNotice) return answer_to(entry).headline;
  std::string text = entry.sources.empty() ? "" : who(entry) + ": ";
  text += verdict_of(entry);
  for (const auto& [field, word] :
       {std::pair(Field::kRequested, "asked for"), std::pair(Field::kAllocated, "in use"),
        std::pair(Field::kFree, "free")}) {
    if (const std::optional<std::size_t> bytes = message[field])
      text += fmt::format(", {} {}", Bytes{*bytes}, word);
  }
  if (message.form == Form::kSummary) text += " (from a table)";
  if (entry.stands_for_the_rest) return fmt::format("{} (the last of {} more)", text, entry.count);
  return entry.count > 1 ? fmt::format("{} ({} times)", text, entry.count) : text;
}

// Lists the first few messages other than the lead, and the last.
std::string others_in_brief(const std::vector<Explanation>& all, const Explanation& lead) {
  std::string list;
  std::size_t listed = 0;
  for (const Explanation& each : all) {
    if (&each == &lead || (++listed > kMostListed && &each != &all.back())) continue;
    if (listed > kMostListed + 1)
      list += fmt::format("  ... {} more, which --json lists\n", listed - kMostListed - 1);
    list += paragraph(in_brief(each), "  ");
  }
  return list.empty() ? "" : "Also in the text\n" + list;
}

}  // namespace
}  // namespace explanation

std::string to_text(const std::vector<diagnose::Explanation>& explanations) {
  // One rank's trouble often brings the others down, so it is the one to explain.
  const auto odd = std::ranges::find_if(
      explanations, [](const diagnose::Explanation& each) { return each.oddity.has_value(); });
  const diagnose::Explanation& lead = odd != explanations.end() ? *odd : explanations.front();
  return sections({explanation::in_full(lead), explanation::others_in_brief(explanations, lead)});
}

}  // namespace caulk::report
