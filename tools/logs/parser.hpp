// Puts messages together from the tokens in what one source wrote.
#pragma once

#include <algorithm>
#include <cstddef>
#include <iterator>
#include <string>
#include <utility>
#include <vector>

#include "caulk/types.hpp"
#include "tools/logs/message.hpp"

namespace caulk::logs {

// What one rank or worker wrote lately, compacted.
struct SourceText {
  std::string text;
  // The number of each line, by where it begins in `text`.
  std::vector<std::pair<std::size_t, std::size_t>> lines;

  auto line_around(std::size_t offset) const {
    return std::prev(std::ranges::upper_bound(lines, std::pair(offset, kUnlimited)));
  }

  void forget_before(std::size_t offset) {
    if (offset == 0) return;
    text.erase(0, offset);
    lines.erase(lines.begin(), line_around(offset));
    for (auto& [begin, number] : lines) begin -= std::min(begin, offset);
  }
};

// Moves the buffer's messages to `messages`. Unless it `has_ended`, it keeps those that more text
// could add to, and the traceback that the next one may need.
void parse_messages(SourceText& buffer, bool has_ended, std::vector<Message>& messages);

}  // namespace caulk::logs
