// The words of one line of a Caulk trace.
#pragma once

#include <algorithm>
#include <charconv>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "absl/container/inlined_vector.h"
#include "caulk/sizes.hpp"
#include "tools/trace/limits.hpp"
#include "tools/trace/reject.hpp"

namespace caulk::trace {

// Decimal, or hexadecimal after `0x`.
inline std::optional<std::uint64_t> as_number(std::string_view text) {
  const bool is_hex = text.starts_with("0x") || text.starts_with("0X");
  const char* const end = text.data() + text.size();
  std::uint64_t value = 0;
  const auto [stop, error] =
      std::from_chars(text.data() + (is_hex ? 2 : 0), end, value, is_hex ? 16 : 10);
  return error == std::errc() && stop == end ? std::optional(value) : std::nullopt;
}

inline std::uint64_t to_number(std::string_view text, const char* what) {
  const std::optional<std::uint64_t> number = as_number(text);
  if (!number) reject("{} must be a whole number, not {}", what, excerpt(text));
  return *number;
}

// Any text as one word: `%20` is a space, and a lone `%` is no text.
inline std::string to_word(std::string_view text) {
  std::string word;
  for (const char c : text) {
    const bool is_special = (c & 0xff) <= ' ' || c == '%' || c == '#' || c == '\x7f';
    word += is_special ? fmt::format("%{:02X}", c & 0xff) : std::string(1, c);
  }
  return word.empty() ? "%" : word;
}

inline std::string from_word(std::string_view word) {
  std::string text;
  for (std::size_t i = 0; i < word.size() && word != "%"; ++i) {
    const bool is_escape = word[i] == '%';
    text +=
        is_escape
            ? static_cast<char>(to_number("0x" + std::string(word.substr(i + 1, 2)), "an escape"))
            : word[i];
    if (is_escape) i += 2;
  }
  return text;
}

// Each word can be taken once, so that `finish` can refuse what nothing asked for.
class LineWords {
 public:
  explicit LineWords(std::string_view line) {
    line = line.substr(0, line.find('#'));
    const auto is_space = [](char c) { return c == ' ' || c == '\t'; };
    for (auto end = line.begin();;) {
      const auto start = std::find_if_not(end, line.end(), is_space);
      if (start == line.end()) break;
      end = std::find_if(start, line.end(), is_space);
      words_.emplace_back(start, end);
    }
  }

  bool is_empty() const { return next_ == words_.size(); }

  std::string_view word(const char* what) {
    if (is_empty()) reject("{} is missing", what);
    return words_[next_++];
  }

  std::string text(const char* what) { return from_word(word(what)); }
  std::uint64_t number(const char* what) { return to_number(word(what), what); }
  std::size_t size() {
    const std::string_view text = word("the size");
    return size_from(text, next_);
  }

  bool flag(std::string_view name) {
    const auto found = std::find(rest(), words_.end(), name);
    if (found == words_.end()) return false;
    words_.erase(found);
    return true;
  }

  // `key` includes the equals sign.
  std::optional<std::string_view> word_field(std::string_view key) {
    const std::optional<Field> found = field(key);
    return found ? std::optional(found->value) : std::nullopt;
  }

  std::optional<std::uint64_t> number_field(std::string_view key, const char* what) {
    const std::optional<Field> found = field(key);
    return found ? std::optional(to_number(found->value, what)) : std::nullopt;
  }

  std::optional<std::size_t> size_field(std::string_view key) {
    const std::optional<Field> found = field(key);
    if (!found) return std::nullopt;
    return std::min(size_from(found->value, found->next), kLargestNumber);
  }

  static std::size_t bounded(std::size_t number) {
    if (number > kLargestNumber) reject("{} is too large", number);
    return number;
  }

  void finish() const {
    if (!is_empty()) reject("{} does not belong here", excerpt(words_[next_]));
  }

 private:
  using Store = absl::InlinedVector<std::string_view, 12>;
  struct Field {
    std::string_view value;
    // The index of the word after the field.
    std::size_t next = 0;
  };

  Store::iterator rest() { return words_.begin() + next_; }

  std::optional<Field> field(std::string_view key) {
    for (auto each = rest(); each != words_.end(); ++each) {
      if (!each->starts_with(key)) continue;
      const Field found{each->substr(key.size()), static_cast<std::size_t>(each - words_.begin())};
      words_.erase(each);
      return found;
    }
    return std::nullopt;
  }

  // A unit may stand apart, as the word at `next`.
  std::size_t size_from(std::string_view text, std::size_t next) {
    const std::string_view after = next < words_.size() ? words_[next] : "";
    const bool is_unit = after == "bytes" || (!after.empty() && after.size() <= 3 &&
                                              after.find('=') == std::string_view::npos);
    if (is_unit && !text.empty() && text.back() <= '9') {
      words_.erase(words_.begin() + next);
      return parse_size(fmt::format("{} {}", text, after));
    }
    const std::optional<std::uint64_t> bytes = as_number(text);
    return bytes ? *bytes : parse_size(text);
  }

  Store words_;
  std::size_t next_ = 0;
};

}  // namespace caulk::trace
