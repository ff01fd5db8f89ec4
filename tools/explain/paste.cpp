#include "tools/explain/paste.hpp"

#include <re2/re2.h>

#include <algorithm>
#include <cmath>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "tools/trace/io/lines.hpp"

namespace caulk::explain {
namespace {

void unescape(std::string& text) {
  // The escape character itself is often lost, or spelt out.
  static const RE2 colour(R"((?:\x1b|\\+(?:x1[bB]|u001[bB]|033|e)|\^\[|#033)?\[[0-9;]*[mK])",
                          RE2::Latin1);
  static const RE2 line_break(R"(\\+[nr]|<br ?/?>|%0A|#012)", RE2::Latin1);
  static const RE2 filler(R"(\\+t|\\+u00a0|\\+xa0|&(?:nbsp|gt|quot|#39|#x27);)", RE2::Latin1);
  RE2::GlobalReplace(&text, colour, "");
  RE2::GlobalReplace(&text, line_break, "\n");
  RE2::GlobalReplace(&text, filler, " ");
}

// Takes off the labels and times that loggers put before a line. Gives the source, if one is named.
std::optional<Source> strip_prefix(std::string& line) {
  static const RE2 prefix(
      R"(^(?:[\s>#]|//|[^\x00-\x7f]|[\w.-]+\s+\|\s|\|\s|\d+:\s|E\s\s|\[[^\]]{0,80}\]:?|\([^()]{0,80}pid=[^()]{0,60}\))"
      R"(|(?:\d{2,4}[-/]){1,2}\d\d[T ]\d\d:\d\d:\d\d[.,\d]*Z?|(?:ERROR|WARNING|INFO|DEBUG|CRITICAL)\b:?|[\w.]+\.py:\d+\])+)",
      RE2::Latin1);
  static const RE2 rank(R"((?:\[rank|\[default|rank[= ]|^\s*)(\d{1,6})(?:\]|\)|:\s| pid))",
                        RE2::Latin1);
  static const RE2 process(R"(pid=(\d{1,10}))", RE2::Latin1);
  re2::StringPiece rest(line);
  if (!RE2::Consume(&rest, prefix)) return std::nullopt;
  const std::string labels = line.substr(0, line.size() - rest.size());
  line.erase(0, labels.size());
  std::uint64_t number = 0;
  if (RE2::PartialMatch(labels, rank, &number)) return Source{Source::Kind::kRank, number};
  if (RE2::PartialMatch(labels, process, &number)) return Source{Source::Kind::kProcess, number};
  return std::nullopt;
}

void append_squeezed(std::string_view line, std::string& text) {
  constexpr std::string_view kDecoration = "*`'\"\\>#|";
  for (const char byte : line) {
    const auto c = static_cast<unsigned char>(byte);
    // Some versions write a GPU's number as a raw byte.
    if (c < 8 && (text.ends_with("GPU") || text.ends_with("device")))
      text += static_cast<char>('0' + c);
    if (c > ' ' && c < 0x7f && kDecoration.find(byte) == std::string_view::npos) text += byte;
  }
}

void read_table_row(const std::string& line, std::size_t number, std::vector<Message>& tables) {
  static const RE2 title(R"(memory summary, device ID (\d{1,6}))", RE2::Latin1);
  static const RE2 counts(R"(OOMs:\s*(\d{1,15})[^a-zA-Z]*\w+ retries:\s*(\d{1,15}))", RE2::Latin1);
  static const RE2 row(
      R"((Allocated|GPU reserved|Non-releasable) memory\W*(\d+)\s*([KMGT]?i?B)\W*(\d+)\s*([KMGT]?i?B))",
      RE2::Latin1);
  const auto table_for = [&](Field field) -> Message& {
    if (tables.empty() || tables.back()[field])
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

}  // namespace

std::optional<std::size_t> size_in(const std::string& number, const std::string& unit) {
  const std::size_t power =
      std::string_view("KMGTPE").find(absl::ascii_toupper(static_cast<unsigned char>(unit.at(0))));
  double value = 0;
  if (!absl::SimpleAtod(number, &value)) return std::nullopt;
  if (power != std::string_view::npos) value = std::ldexp(value, 10 * static_cast<int>(power + 1));
  return value < std::ldexp(1.0, 61) ? std::optional(static_cast<std::size_t>(std::llround(value)))
                                     : std::nullopt;
}

std::size_t Strand::line_at(std::size_t offset) const {
  return std::prev(std::ranges::upper_bound(lines, std::pair(offset, kUnlimited)))->second;
}

Paste read_paste(trace::Input& input) {
  // In an escaped log, `as e:` and a line break look like the start of one.
  static const RE2 windows_path(
      R"("[A-Za-z]:\\+\w|\b[A-Za-z]:\\+[^nrt\\\s"]|site-packages\\+[^n\\"])", RE2::Latin1);
  Paste paste;
  trace::Lines lines(input);
  // A line with no label continues the one before.
  Strand* strand = &paste.strands[std::nullopt];
  std::size_t number = 0;
  std::size_t held = 0;
  while (const std::optional<std::string_view> stored = lines.next()) {
    std::string text(*stored);
    if (text.empty()) continue;
    paste.is_windows = paste.is_windows || RE2::PartialMatch(text, windows_path);
    unescape(text);
    for (const absl::string_view part : absl::StrSplit(text, '\n')) {
      std::string line(part);
      if (const std::optional<Source> source = strip_prefix(line)) strand = &paste.strands[source];
      read_table_row(std::string(part), ++number, strand->tables);
      strand->lines.emplace_back(strand->text.size(), number);
      append_squeezed(line, strand->text);
      input.check_memory(held += line.size() + 2 * sizeof(strand->lines.back()));
    }
  }
  return paste;
}

}  // namespace caulk::explain
