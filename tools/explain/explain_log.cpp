#include <re2/re2.h>

#include <algorithm>
#include <map>
#include <set>

#include "tools/explain/explanation.hpp"
#include "tools/explain/scanner.hpp"
#include "tools/diagnose/wording.hpp"
#include "tools/trace/reject.hpp"

namespace caulk::diagnose {
namespace {

int order_of(const Message& message) {
  if (message.form == Form::kRetry) return 3;
  if (message.form == Form::kSummary) return 1;
  return message[Field::kRequested] || message[Field::kTotal] || message.form == Form::kExabyte ? 0
                                                                                                : 2;
}

Platform platform_of(const Message& message, const Paste& paste) {
  static const RE2 notebook(R"(ipykernel|ipython-input|CellIn\[)");
  return {Platform::minor_in(message.torch_version), paste.is_windows,
          RE2::PartialMatch(message.context, notebook)};
}

void mark_odd_ones(std::vector<Explanation>& explanations) {
  std::vector<Explanation*> ranks;
  std::set<std::string> sources;
  std::map<Cause, std::size_t> votes;
  for (Explanation& each : explanations) {
    if (order_of(each.message) > 0) continue;
    for (const std::string& source : each.sources) {
      if (!sources.insert(source).second) continue;
      ranks.push_back(&each);
      ++votes[each.finding.kind];
    }
  }
  if (ranks.size() < 3) return;
  for (const auto& [field, what] :
       {std::pair(Field::kRequested, "asked for"), std::pair(Field::kAllocated, "held")}) {
    const auto value_of = [field = field](const Explanation* each) {
      return each->message[field].value_or(0);
    };
    std::ranges::stable_sort(ranks, {}, value_of);
    const std::size_t usual = value_of(ranks[(ranks.size() - 1) / 2]);
    for (Explanation* const each : ranks) {
      if (usual == 0 || ratio(value_of(each), usual) < 1.5) continue;
      each->oddity =
          fmt::format("it {} {}, and a usual rank {}", what, Bytes{value_of(each)}, Bytes{usual});
    }
  }
  for (Explanation* const each : ranks) {
    if (each->oddity.empty() && 2 * votes[each->finding.kind] < ranks.size()) {
      each->oddity = fmt::format("its verdict is {}", name_of(each->finding.kind));
    }
  }
}

}  // namespace

std::vector<Explanation> explain(trace::Input& input) {
  if (input.peek(1).starts_with('\x80'))
    reject("this is a pickle, not a message; for a snapshot, use caulk diagnose");
  const Paste paste = read_paste(input);
  std::vector<Message> messages = find_messages(paste);
  if (messages.empty()) {
    reject(
        "there is no out-of-memory message or memory_summary() table in it; paste the whole error, "
        "from 'out of memory' on");
  }
  std::ranges::stable_sort(messages, {}, order_of);
  // Beside a message with figures, a bare one is its echo.
  if (order_of(messages.front()) == 0)
    std::erase_if(messages, [](const Message& each) {
      return order_of(each) == 2 && each.form != Form::kHost;
    });

  std::vector<Explanation> explanations;
  std::map<std::pair<Form, decltype(Message::fields)>, std::size_t> seen;
  for (const Message& message : messages) {
    const auto fields = message.form == Form::kRetry ? decltype(Message::fields)() : message.fields;
    const auto [entry, is_new] = seen.try_emplace({message.form, fields}, explanations.size());
    if (is_new) {
      const Platform platform = platform_of(message, paste);
      explanations.push_back(message.form == Form::kSummary ? explain_table(message, platform)
                                                            : explain_message(message, platform));
    }
    Explanation& same = explanations[entry->second];
    same.count += is_new ? 0 : 1;
    if (!message.source.empty() && std::ranges::count(same.sources, message.source) == 0)
      same.sources.push_back(message.source);
  }
  mark_odd_ones(explanations);
  return explanations;
}

}  // namespace caulk::diagnose
