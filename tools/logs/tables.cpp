#include "tools/logs/tables.hpp"

#include <re2/re2.h>

#include <algorithm>
#include <array>
#include <string>

#include "tools/logs/limits.hpp"
#include "tools/logs/sizes.hpp"

namespace caulk::logs {
namespace {

void read_summary_row(const std::string& line, std::size_t number, std::vector<Message>& tables) {
  static const RE2 title(R"(memory summary, device ID (\d{1,6}))", RE2::Latin1);
  static const RE2 counts(R"(OOMs:\s*(\d{1,15})[^a-zA-Z]*\w+ retries:\s*(\d{1,15}))", RE2::Latin1);
  static const RE2 row(
      R"((Allocated|GPU reserved|Non-releasable) memory\W*(\d+)\s*([KMGT]?i?B)\W*(\d+)\s*([KMGT]?i?B))",
      RE2::Latin1);
  const auto table_for = [&](Field field) -> Message& {
    if (tables.empty() || tables.back().form != Form::kSummary || tables.back()[field])
      tables.push_back({.form = Form::kSummary, .line = number});
    return tables.back();
  };
  std::size_t first = 0;
  std::size_t second = 0;
  std::array<std::string, 5> cells;
  if (RE2::PartialMatch(line, title, &first)) {
    table_for(Field::kDevice)[Field::kDevice] = first;
  } else if (RE2::PartialMatch(line, counts, &first, &second)) {
    Message& table = table_for(Field::kOoms);
    table[Field::kOoms] = first;
    table[Field::kRetries] = second;
  } else if (RE2::PartialMatch(line, row, &cells[0], &cells[1], &cells[2], &cells[3], &cells[4])) {
    const bool is_allocated = cells[0] == "Allocated";
    const Field now = is_allocated                 ? Field::kAllocated
                      : cells[0] == "GPU reserved" ? Field::kReserved
                                                   : Field::kNonReleasable;
    Message& table = table_for(now);
    table[now] = size_in(cells[1], cells[2]);
    if (now == Field::kNonReleasable) return;
    table[is_allocated ? Field::kPeakAllocated : Field::kPeakReserved] =
        size_in(cells[3], cells[4]);
  }
}

void read_monitor_row(const std::string& line, std::size_t number, std::vector<Message>& tables) {
  static const RE2 title(R"(NVIDIA-SMI \d)", RE2::Latin1);
  static const RE2 card_name(R"(\|\s*(\d{1,4})\s+[A-Z][^|]*\s(?:On|Off)\s*\|)", RE2::Latin1);
  static const RE2 card_usage(R"(\|\s*(\d{1,7})MiB\s*/\s*(\d{1,7})MiB\s*\|)", RE2::Latin1);
  // Newer drivers put the ids of a MIG instance between the GPU and the process.
  static const RE2 process(
      R"(\|\s*(\d{1,4})\s+(?:(?:N/A|\d+)\s+){0,2}(\d{1,10})\s+[CGM](?:\+[CGM])*\s+([^|]{0,200}?)\s*(\d{1,7})MiB)",
      RE2::Latin1);
  const auto table = [&](bool is_new = false) -> Monitor& {
    if (is_new || tables.empty() || tables.back().form != Form::kMonitor)
      tables.push_back({.form = Form::kMonitor, .line = number});
    return tables.back().monitor;
  };
  const auto add = [](auto& rows, const auto& row) {
    if (rows.size() < kMostRowsOfMonitor) rows.push_back(row);
  };
  Monitor::Usage card;
  Monitor::Process held;
  if (RE2::PartialMatch(line, title)) {
    table(/*is_new=*/true);
  } else if (RE2::PartialMatch(line, process, &held.gpu, &held.id, &held.name, &held.bytes)) {
    held.bytes *= kMiB;
    add(table().processes, held);
  } else if (RE2::PartialMatch(line, card_name, &card.gpu)) {
    add(table().cards, card);
  } else if (RE2::PartialMatch(line, card_usage, &card.used, &card.total)) {
    std::vector<Monitor::Usage>& cards = table().cards;
    // The row above, which has the number, may not have been pasted.
    if (cards.empty() || cards.back().total > 0) add(cards, Monitor::Usage{.gpu = cards.size()});
    cards.back().used = card.used * kMiB;
    cards.back().total = card.total * kMiB;
  }
}

}  // namespace

bool may_have_tables(const std::string& text) {
  static const RE2 word(
      R"(memory summary|OOMs:|(?:Allocated|GPU reserved|Non-releasable) memory\W*\d|NVIDIA-SMI|\dMiB\s*\||(?:On|Off)\s*\|)",
      RE2::Latin1);
  return RE2::PartialMatch(text, word);
}

void read_table_row(const std::string& line, std::size_t number, std::vector<Message>& tables) {
  read_summary_row(line, number, tables);
  read_monitor_row(line, number, tables);
}

bool has_content(const Message& table) {
  const auto has_size = [](const Monitor::Usage& card) { return card.total > 0; };
  return table.has(Field::kAllocated) || table.has(Field::kOoms) ||
         !table.monitor.processes.empty() || std::ranges::any_of(table.monitor.cards, has_size);
}

}  // namespace caulk::logs
