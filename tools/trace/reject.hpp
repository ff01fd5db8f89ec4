// How the tools refuse input.
#pragma once

#include <fmt/format.h>

#include <cerrno>
#include <string>
#include <string_view>
#include <system_error>
#include <utility>

#include "caulk/error.hpp"

namespace caulk {

template <typename... Args>
[[noreturn]] void reject(fmt::format_string<Args...> reason, Args&&... args) {
  throw Error(ErrorCode::kInvalidArgument, fmt::format(reason, std::forward<Args>(args)...));
}

// The file is of some other kind, as opposed to a damaged recording.
class NotARecording : public Error {
 public:
  explicit NotARecording(std::string_view reason)
      : Error(ErrorCode::kInvalidArgument, std::string(reason)) {}
};

inline std::string system_error() { return std::generic_category().message(errno); }

// Text from a file, made safe and short enough for a message.
inline std::string excerpt(std::string_view text) {
  constexpr std::size_t kLongest = 40;
  std::string shown = "'";
  for (const char c : text.substr(0, kLongest)) {
    const bool is_printable = c >= ' ' && c <= '~';
    shown += is_printable ? std::string(1, c) : fmt::format("\\x{:02x}", c & 0xff);
  }
  return shown + (text.size() > kLongest ? "...'" : "'");
}

}  // namespace caulk
