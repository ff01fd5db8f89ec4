#include "tools/trace/printable.hpp"

#include <fmt/format.h>
#include <re2/re2.h>

namespace caulk {

std::string printable(std::string_view text) {
  // RE2 lets surrogates and overlong forms through, so UTF-8 is spelt out in bytes.
  static const RE2 allowed(
      R"([ -~]+|\xc2[\xa0-\xbf]|[\xc3-\xdf][\x80-\xbf]|\xe2\x80[\x90-\xa7\xaf-\xbf])"
      R"(|\xe2\x81[\x80-\x9f\xb0-\xbf]|(?:\xe0[\xa0-\xbf]|\xe2[\x82-\xbf]|\xed[\x80-\x9f])"
      R"(|(?:[\xe1\xe3-\xec\xee\xef]|\xf0[\x90-\xbf]|[\xf1-\xf3][\x80-\xbf])[\x80-\xbf])[\x80-\xbf])",
      RE2::Latin1);
  std::string shown;
  for (re2::StringPiece rest(text.data(), text.size()); !rest.empty();) {
    const char* const start = rest.data();
    if (RE2::Consume(&rest, allowed)) {
      shown.append(start, rest.data());
    } else {
      shown += fmt::format("\\x{:02x}", *start & 0xff);
      rest.remove_prefix(1);
    }
  }
  return shown;
}

std::string printable_within(std::string_view text, std::size_t most_bytes) {
  constexpr std::string_view kEllipsis = "…";
  // No text gets shorter, so one byte more is enough to show that it is too long.
  std::string shown = printable(text.substr(0, most_bytes + 1));
  if (shown.size() <= most_bytes) return shown;
  std::size_t kept = most_bytes - kEllipsis.size();
  while (continues_a_character(shown[kept])) --kept;
  return shown.replace(kept, std::string::npos, kEllipsis);
}

}  // namespace caulk
