// Splits an input at LF, CRLF or CR.
#pragma once

#include <algorithm>
#include <cstddef>
#include <optional>
#include <string_view>

#include "tools/trace/io/input.hpp"
#include "tools/trace/limits.hpp"
#include "tools/trace/reject.hpp"

namespace caulk::trace {

inline bool is_line_break(char c) { return c == '\n' || c == '\r'; }

// Cuts the first line off `text`. CRLF counts as two breaks.
inline std::string_view take_line(std::string_view& text) {
  const std::string_view line = text.substr(
      0, static_cast<std::size_t>(std::ranges::find_if(text, is_line_break) - text.begin()));
  text.remove_prefix(std::min(line.size() + 1, text.size()));
  return line;
}

class Lines {
 public:
  explicit Lines(Input& input) : input_(input) {}

  // Valid until the next call.
  std::optional<std::string_view> next() {
    if (is_after_return_ && input_.peek(1).starts_with('\n')) input_.skip(1);
    for (std::size_t wanted = 1;;) {
      const std::string_view ahead = input_.peek(wanted);
      if (ahead.empty()) return std::nullopt;
      const auto length =
          static_cast<std::size_t>(std::ranges::find_if(ahead, is_line_break) - ahead.begin());
      if (length > kLongestText) {
        ++number_;
        reject("a line is over {} MiB long", kLongestText / kMiB);
      }
      if (length < ahead.size() || ahead.size() < wanted) {
        is_terminated_ = length < ahead.size();
        is_after_return_ = is_terminated_ && ahead[length] == '\r';
        input_.skip(length + (is_terminated_ ? 1 : 0));
        ++number_;
        return ahead.substr(0, length);
      }
      wanted = 2 * ahead.size();
    }
  }

  // The number of the latest line.
  std::size_t number() const { return number_; }
  // Whether the latest line had a line ending.
  bool is_terminated() const { return is_terminated_; }

 private:
  Input& input_;
  std::size_t number_ = 0;
  bool is_terminated_ = true;
  bool is_after_return_ = false;
};

}  // namespace caulk::trace
