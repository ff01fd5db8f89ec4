// The words of one line of a Caulk trace.
#pragma once

#include <algorithm>
#include <charconv>
#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "caulk/sizes.hpp"
#include "tools/trace/reject.hpp"

namespace caulk::trace {

// Each word can be taken once, so that `finish` can refuse what nothing asked for.
class TextLine {
 public:
  explicit TextLine(std::string_view text) {
    text = text.substr(0, text.find('#'));
    for (std::size_t end = 0;;) {
      const std::size_t start = text.find_first_not_of(kSpace, end);
      if (start == std::string_view::npos) break;
      end = text.find_first_of(kSpace, start);
      words_.push_back(text.substr(start, end - start));
    }
  }

  bool is_empty() const { return words_.empty(); }

  std::string_view word(const char* what) {
    if (words_.empty()) reject("{} is missing", what);
    const std::string_view first = words_.front();
    words_.erase(words_.begin());
    return first;
  }

  std::uint64_t number(const char* what) { return to_number(word(what), what); }
  std::size_t size() { return parse_size(word("the size")); }

  // The value of `key=value`, where `key` includes the equals sign.
  std::optional<std::string_view> field(std::string_view key) {
    const auto found =
        std::ranges::find_if(words_, [&](std::string_view each) { return each.starts_with(key); });
    if (found == words_.end()) return std::nullopt;
    const std::string_view value = found->substr(key.size());
    words_.erase(found);
    return value;
  }

  std::uint64_t number_field(std::string_view key, const char* what) {
    return to_number(field(key).value_or("0"), what);
  }

  std::optional<std::size_t> size_field(std::string_view key) {
    const std::optional<std::string_view> value = field(key);
    return value ? std::optional(parse_size(*value)) : std::nullopt;
  }

  void finish() const {
    if (!words_.empty()) reject("{} does not belong here", excerpt(words_.front()));
  }

 private:
  static constexpr std::string_view kSpace = " \t";

  static std::uint64_t to_number(std::string_view text, const char* what) {
    std::uint64_t value = 0;
    const auto [stop, error] = std::from_chars(text.data(), text.data() + text.size(), value);
    if (error != std::errc() || stop != text.data() + text.size()) {
      reject("{} must be a whole number, not {}", what, excerpt(text));
    }
    return value;
  }

  std::vector<std::string_view> words_;
};

}  // namespace caulk::trace
