// A table of patterns, each with what a match of it means.
#pragma once

#include <deque>
#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "tools/logs/compact.hpp"

namespace caulk::logs {

// The patterns are as `expression_of` takes them, and the texts are compacted. Compacting drops a
// backslash, so a pattern writes the separator of a path as `/?`.
template <class Meaning>
class Patterns {
 public:
  Patterns(std::initializer_list<std::pair<Meaning, std::string_view>> rows = {}) {
    for (const auto& [meaning, pattern] : rows) add(meaning, pattern);
  }

  // An empty pattern matches nothing.
  void add(Meaning meaning, std::string_view pattern) {
    if (!pattern.empty()) rows_.emplace_back(meaning, pattern);
  }

  // The earliest row of the table that matches.
  std::optional<Meaning> first_in(const std::string& text,
                                  RE2::Anchor anchor = RE2::UNANCHORED) const {
    for (const Row& row : rows_) {
      if (row.expression.Match(text, 0, text.size(), anchor, nullptr, 0)) return row.meaning;
    }
    return std::nullopt;
  }

  // The row whose match ends latest in the text.
  std::optional<Meaning> last_in(const std::string& text) const {
    std::optional<Meaning> last;
    std::size_t least_left = text.size();
    for (const Row& row : rows_) {
      for (re2::StringPiece rest(text); RE2::FindAndConsume(&rest, row.expression);) {
        if (rest.size() >= least_left) continue;
        least_left = rest.size();
        last = row.meaning;
      }
    }
    return last;
  }

 private:
  struct Row {
    Row(Meaning its_meaning, std::string_view pattern)
        : meaning(its_meaning), expression(expression_of(pattern), RE2::Latin1) {}

    Meaning meaning;
    RE2 expression;
  };

  // An RE2 cannot be moved, so a vector would not do.
  std::deque<Row> rows_;
};

}  // namespace caulk::logs
