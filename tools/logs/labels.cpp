#include "tools/logs/labels.hpp"

#include <re2/re2.h>

namespace caulk::logs {

void unescape(std::string& text) {
  // The escape character itself is often lost, or spelt out.
  static const RE2 colour(R"((?:\x1b|\\+(?:x1[bB]|u001[bB]|033|e)|\^\[|#033)?\[[0-9;]*[mK])",
                          RE2::Latin1);
  static const RE2 line_break(R"(\\+[nr]|<br ?/?>|%0A|#012)", RE2::Latin1);
  static const RE2 filler(R"(\\+t|\\+u00a0|\\+xa0|\xc2\xa0|&(?:nbsp|gt|quot|#39|#x27);)",
                          RE2::Latin1);
  // Some versions write a GPU's number as a raw byte.
  static const RE2 raw_number(R"((?:GPU|device) ?([\x00-\x07]))", RE2::Latin1);
  for (re2::StringPiece rest(text), number; RE2::FindAndConsume(&rest, raw_number, &number);)
    text[static_cast<std::size_t>(number.data() - text.data())] += '0';
  RE2::GlobalReplace(&text, colour, "");
  RE2::GlobalReplace(&text, line_break, "\n");
  RE2::GlobalReplace(&text, filler, " ");
}

std::optional<Source> strip_prefix(std::string_view& line) {
  static const RE2 prefix(
      R"(^(?:[\s>#]|//|[^\x00-\x7f]|[\w.-]+\s+\|\s|\|\s|\d+:\s|E\s\s|\[[^\]]{0,80}\]:?|\([^()]{0,80}pid=[^()]{0,60}\))"
      R"(|(?:\d{2,4}[-/]){1,2}\d\d[T ]\d\d:\d\d:\d\d[.,\d]*Z?|(?:ERROR|WARNING|INFO|DEBUG|CRITICAL)\b:?|[\w.]+\.py:\d+\])+)",
      RE2::Latin1);
  static const RE2 rank(R"((?:\[rank|\[default|rank[= ]|^\s*)(\d{1,6})(?:\]|\)|:\s| pid))",
                        RE2::Latin1);
  static const RE2 process(R"(pid=(\d{1,10}))", RE2::Latin1);
  re2::StringPiece rest(line.data(), line.size());
  if (!RE2::Consume(&rest, prefix)) return std::nullopt;
  const re2::StringPiece labels(line.data(), line.size() - rest.size());
  line.remove_prefix(labels.size());
  std::uint64_t number = 0;
  if (RE2::PartialMatch(labels, rank, &number)) return Source{Source::Kind::kRank, number};
  if (RE2::PartialMatch(labels, process, &number)) return Source{Source::Kind::kProcess, number};
  return std::nullopt;
}

}  // namespace caulk::logs
