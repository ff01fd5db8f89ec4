#include "tools/trace/privacy/public_code.hpp"

#include <fmt/format.h>
#include <re2/re2.h>

#include <algorithm>

#include "absl/strings/ascii.h"
#include "tools/trace/privacy/public_text.hpp"

namespace caulk::trace {
namespace {

class CodeRedactor {
 public:
  explicit CodeRedactor(std::string_view line) : rest_(line.data(), line.size()) {}

  std::string run() && {
    static const RE2 opening(R"re((?i)([bfrtu]{0,2})("""|'''|"|'))re");
    static const RE2 number(R"(((?:\.?\d)(?:[eE][+-]\d|[\w.])*))");
    static const RE2 name(R"(((?:\w|[^[:ascii:]])+))");
    std::string token;
    std::string quote;
    while (!rest_.empty() && rest_[0] != '#') {
      if (RE2::Consume(&rest_, opening, &token, &quote)) {
        take_string(token, quote);
      } else if (RE2::Consume(&rest_, number, &token)) {
        const bool is_public = is_at_key() ? is_public_key(token) : is_public_number(token);
        shown_ += is_public ? token : kPlaceholder;
      } else if (RE2::Consume(&rest_, name, &token)) {
        shown_ += token;
      } else {
        take_sign();
      }
    }
    absl::StripTrailingAsciiWhitespace(&shown_);
    return std::move(shown_);
  }

 private:
  void take_string(const std::string& prefix, const std::string& quote) {
    std::string inside;
    while (!rest_.empty() && !rest_.starts_with(quote)) {
      const std::size_t length = rest_[0] == '\\' && rest_.size() > 1 ? 2 : 1;
      inside.append(rest_.data(), length);
      rest_.remove_prefix(length);
    }
    // From Python 3.12, the same quotation mark can open another string inside an f-string's
    // braces.
    const bool is_in_braces = prefix.find_first_of("fFtT") != std::string::npos &&
                              std::ranges::count(inside, '{') != std::ranges::count(inside, '}');
    const bool is_closed = !rest_.empty() && !is_in_braces;
    rest_.remove_prefix(is_closed ? quote.size() : rest_.size());
    const bool is_public = is_closed && prefix.empty() && quote.size() == 1 &&
                           (is_public_string(inside) || (is_at_key() && is_public_key(inside)));
    shown_ += fmt::format("{0}{1}{0}", quote[0], is_public ? inside : kPlaceholder);
  }

  void take_sign() {
    const char sign = rest_[0];
    if (sign == '(' || sign == '[' || sign == '{') open_brackets_ += sign;
    if ((sign == ')' || sign == ']' || sign == '}') && !open_brackets_.empty())
      open_brackets_.pop_back();
    shown_ += sign;
    rest_.remove_prefix(1);
  }

  // Whether the literal that has just been read is a key.
  bool is_at_key() const {
    static const RE2 subscript(R"(([\w)\]]|[^[:ascii:]])\[ *$)");
    static const RE2 entry("[{,] *$");
    static const RE2 method(R"(\.(get|pop|setdefault)\( *$)");
    const std::size_t after = std::string_view(rest_.data(), rest_.size()).find_first_not_of(' ');
    if (after == std::string_view::npos) return false;
    const char next = rest_[after];
    if (next == ']') return RE2::PartialMatch(shown_, subscript);
    if (next == ':') return open_brackets_.ends_with('{') && RE2::PartialMatch(shown_, entry);
    return (next == ',' || next == ')') && RE2::PartialMatch(shown_, method);
  }

  re2::StringPiece rest_;
  std::string shown_;
  std::string open_brackets_;
};

}  // namespace

std::string public_code(std::string_view line) { return CodeRedactor(line).run(); }

}  // namespace caulk::trace
