#include "tools/report/text_layout.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "caulk/sizes.hpp"
#include "tools/trace/printable.hpp"

namespace caulk::report {
namespace {

constexpr std::size_t kWidth = 96;

// A size stays on one line with its unit.
std::size_t break_in(std::string_view line, std::size_t room) {
  std::size_t at = line.rfind(' ', room);
  const bool parts_a_size =
      at != std::string_view::npos && at > 0 && line.substr(at + 1).substr(1, 2) == "iB";
  if (parts_a_size) at = line.rfind(' ', at - 1);
  return at != std::string_view::npos ? at : std::min(line.find(' '), line.size());
}

}  // namespace

std::string paragraph(std::string_view text, std::string_view lead) {
  const std::size_t room = std::max<std::size_t>(kWidth - std::min(kWidth, lead.size()), 40);
  std::string out;
  const auto put = [&](std::string_view line) {
    out += fmt::format("{:<{}}{}\n", out.empty() ? lead : "", lead.size(), line);
  };
  for (const absl::string_view part :
       absl::StrSplit(absl::string_view(text.data(), text.size()), '\n')) {
    const std::string line = printable({part.data(), part.size()});
    std::string_view rest = line;
    while (rest.size() > room && !line.starts_with(' ') && rest.size() > 1) {
      const std::size_t at = break_in(rest, room);
      if (at == rest.size()) break;
      put(rest.substr(0, at));
      rest.remove_prefix(at + 1);
    }
    put(rest);
  }
  return out;
}

std::string paragraphs(const std::vector<std::string>& texts) {
  std::string out;
  for (const std::string& text : texts) out += paragraph(text);
  return out;
}

std::string numbered(const std::vector<std::string>& items) {
  std::string out;
  for (std::size_t i = 0; i < items.size(); ++i)
    out += paragraph(items[i], fmt::format("  {}. ", i + 1));
  return out;
}

std::string fact_lines(const std::vector<Fact>& facts) {
  std::size_t width = 0;
  for (const Fact& fact : facts) width = std::max(width, fact.label.size());
  std::string out;
  for (const Fact& fact : facts) {
    const std::string start =
        fmt::format("  {:<{}}  {:>10}", printable(fact.label), width, format_size(fact.bytes));
    out += fact.remark.empty() ? start + "\n" : paragraph(fact.remark, start + "   ");
  }
  return out;
}

std::string sections(const std::vector<std::string>& texts) {
  std::string out;
  for (const std::string& text : texts) {
    if (!text.empty()) out += (out.empty() ? "" : "\n") + text;
  }
  return out;
}

std::string shell_word(std::string_view text) {
  const auto is_plain = [](char c) {
    return absl::ascii_isalnum(static_cast<unsigned char>(c)) ||
           std::string_view("/._-+=:,@").find(c) != std::string_view::npos;
  };
  std::string shown = printable(text);
  return std::ranges::all_of(text, is_plain)
             ? shown
             : "'" + absl::StrReplaceAll(shown, {{"'", "'\\''"}}) + "'";
}

}  // namespace caulk::report
