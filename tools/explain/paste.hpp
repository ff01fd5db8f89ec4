// Undoes what terminals, loggers and chat boxes do to a message.
#pragma once

#include <cstddef>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "tools/explain/message.hpp"
#include "tools/trace/io/input.hpp"

namespace caulk::explain {

// What one rank or worker wrote. It has no spaces, so it reads the same however it was wrapped.
struct Strand {
  std::string text;
  // The number of each line, by where it begins in `text`.
  std::vector<std::pair<std::size_t, std::size_t>> lines;

  std::vector<Message> tables;

  std::size_t line_at(std::size_t offset) const;
};

struct Paste {
  std::map<std::optional<Source>, Strand> strands;
  bool is_windows = false;
};

Paste read_paste(trace::Input& input);

// `number` is digits and at most one point. Unset past any real size, as 17179869184.00 GiB is.
std::optional<std::size_t> size_in(const std::string& number, const std::string& unit);

}  // namespace caulk::explain
