#include "tools/explain/explain.hpp"

#include <re2/re2.h>

#include <algorithm>
#include <map>
#include <utility>

#include "tools/explain/message_finding.hpp"
#include "tools/explain/message_verdict.hpp"
#include "tools/explain/odd_ranks.hpp"
#include "tools/explain/scanner.hpp"
#include "tools/explain/table_finding.hpp"
#include "tools/explain/thresholds.hpp"
#include "tools/trace/reject.hpp"

namespace caulk::explain {
namespace {

// From the one that tells the most.
enum class Worth : std::uint8_t { kFailureWithFigures, kTable, kBareFailure, kWarning };

Worth worth_of(const Message& message) {
  if (message.form == Form::kRetry) return Worth::kWarning;
  if (message.form == Form::kSummary) return Worth::kTable;
  const bool has_figures = message.has_figures() || message.form == Form::kExabyte;
  return has_figures ? Worth::kFailureWithFigures : Worth::kBareFailure;
}

// Beside a message with figures, a bare one is its echo.
void drop_echoes(std::vector<Message>& sorted) {
  if (worth_of(sorted.front()) != Worth::kFailureWithFigures) return;
  std::erase_if(sorted, [](const Message& each) {
    return worth_of(each) == Worth::kBareFailure && each.form != Form::kHost;
  });
}

diagnose::Platform platform_of(const Message& message, const Paste& paste) {
  static const RE2 notebook(R"(ipykernel|ipython-input|CellIn\[)");
  diagnose::Platform platform;
  if (message.torch_versions) platform.torch_minor = message.torch_versions->newest_minor;
  platform.is_windows = paste.is_windows;
  platform.is_notebook = RE2::PartialMatch(message.context, notebook);
  return platform;
}

Explanation explain_one(const Message& message, const Paste& paste) {
  Explanation made{message, platform_of(message, paste)};
  if (message.form == Form::kSummary) {
    made.verdict = verdict_on_table(message);
    made.finding = finding_in_table(message);
    return made;
  }
  made.figures = figures_of(message);
  made.verdict = verdict_on_message(message, made.figures);
  made.finding = finding_in_message(message, made.figures, made.verdict);
  made.are_graph_pools_notable =
      kNotableShare.is_reached_by(made.figures.in_graph_pools, made.figures.card);
  made.phases = phases_in(message.context);
  return made;
}

// Messages that say the same get one explanation, as do all warnings.
std::vector<Explanation> explain_merged(const std::vector<Message>& messages, const Paste& paste) {
  std::vector<Explanation> explanations;
  std::map<std::pair<Form, Message::Fields>, std::size_t> seen;
  for (const Message& message : messages) {
    const auto fields = message.form == Form::kRetry ? Message::Fields() : message.fields;
    const auto [entry, is_new] = seen.try_emplace({message.form, fields}, explanations.size());
    if (is_new) explanations.push_back(explain_one(message, paste));
    Explanation& same = explanations[entry->second];
    if (!is_new) ++same.count;
    if (message.source && std::ranges::count(same.sources, *message.source) == 0)
      same.sources.push_back(*message.source);
  }
  return explanations;
}

}  // namespace

std::vector<Explanation> explain_text(trace::Input& input) {
  if (input.peek(1).starts_with('\x80'))
    reject("this is a pickle, not a message; for a snapshot, use caulk diagnose");
  const Paste paste = read_paste(input);
  std::vector<Message> messages = find_messages(paste);
  if (messages.empty()) {
    reject(
        "there is no out-of-memory message or memory_summary() table in it; paste the whole error, "
        "from 'out of memory' on");
  }
  std::ranges::stable_sort(messages, {}, worth_of);
  drop_echoes(messages);
  std::vector<Explanation> explanations = explain_merged(messages, paste);
  const auto failures_end = std::ranges::find_if(explanations, [](const Explanation& each) {
    return worth_of(each.message) != Worth::kFailureWithFigures;
  });
  mark_odd_ranks({explanations.begin(), failures_end});
  return explanations;
}

}  // namespace caulk::explain
