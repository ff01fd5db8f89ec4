// Whole numbers as text, in about half the room that JSON needs. script/unpack.js reads them.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>

namespace caulk::report {

// Each character is a base64 digit. It holds five bits of a number, lowest first, and its sixth bit
// says that more follow.
class PackedNumbers {
 public:
  void add(std::size_t number) {
    constexpr std::string_view kDigits =
        "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    constexpr std::size_t kBase = kDigits.size() / 2;
    for (; number >= kBase; number /= kBase) text_ += kDigits[kBase + number % kBase];
    text_ += kDigits[number];
  }

  // Adds the difference, with its sign in the lowest bit, and brings `known` up to date.
  void add_change(std::size_t& known, std::size_t now) {
    add(now >= known ? 2 * (now - known) : 2 * (known - now) - 1);
    known = now;
  }

  const std::string& text() const { return text_; }
  std::size_t size() const { return text_.size(); }

 private:
  std::string text_;
};

}  // namespace caulk::report
