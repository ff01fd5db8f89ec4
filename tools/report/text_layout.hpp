// Lays out paragraphs and figures for a terminal.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

namespace caulk::report {

// Wraps each line, except those that start with a space. `lead` goes before the first line, and as
// many spaces before each later one.
std::string paragraph(std::string_view text, std::string_view lead = "");

std::string paragraphs(const std::vector<std::string>& texts);
std::string numbered(const std::vector<std::string>& items);

struct Fact {
  std::string label;
  std::size_t bytes = 0;
  std::string remark{};
};

// Labels, sizes and remarks, in columns.
std::string fact_lines(const std::vector<Fact>& facts);

// Joins the sections that are not empty, with a blank line between them.
std::string sections(const std::vector<std::string>& texts);

// Quotes the text, if need be, so that a shell reads it as one word.
std::string shell_word(std::string_view text);

}  // namespace caulk::report
