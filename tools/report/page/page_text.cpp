#include "tools/report/page/page_text.hpp"

#include "absl/strings/ascii.h"
#include "tools/trace/printable.hpp"

namespace caulk::report {
namespace {

// Formatters keep a line of source to 120 columns at most; this leaves some over.
constexpr std::size_t kLongestPageLabel = 160;

// An upper bound on what a byte takes in the page's JSON.
std::size_t escaped_size_of(char byte) {
  const bool is_plain = absl::ascii_isprint(static_cast<unsigned char>(byte)) && byte != '<' &&
                        byte != '"' && byte != '\\';
  return is_plain ? 1 : std::string_view("\\u003c").size();
}

}  // namespace

std::string cut_short(std::string_view text, std::size_t most_page_bytes) {
  std::size_t end = 0;
  for (std::size_t size = 0; end < text.size(); ++end) {
    size += escaped_size_of(text[end]);
    if (size > most_page_bytes) break;
  }
  if (end == text.size()) return std::string(text);
  while (end > 0 && continues_a_character(text[end])) --end;
  return std::string(text.substr(0, end)) + "…";
}

std::string page_label(std::string_view text) { return printable_within(text, kLongestPageLabel); }

std::string page_path(std::string_view path) {
  std::string whole = printable(path);
  if (whole.size() <= kLongestPageLabel) return whole;
  std::size_t start = whole.size() - kLongestPageLabel;
  while (start < whole.size() && continues_a_character(whole[start])) ++start;
  return "…" + whole.substr(start);
}

std::size_t size_in_page(std::string_view text) {
  std::size_t size = 0;
  for (const char byte : text) size += escaped_size_of(byte);
  return size;
}

}  // namespace caulk::report
