#pragma once

#include <sys/uio.h>
#include <unistd.h>

#include <array>
#include <string_view>

namespace caulk::boot {

// One line on standard error. It uses no heap, so a child of `vfork` may call it.
template <typename... Parts>
void say(const Parts&... parts) {
  const auto piece = [](std::string_view text) {
    return iovec{const_cast<char*>(text.data()), text.size()};
  };
  const std::array pieces = {piece("caulk: "), piece(parts)..., piece("\n")};
  [[maybe_unused]] const ssize_t written = writev(STDERR_FILENO, pieces.data(), pieces.size());
}

}  // namespace caulk::boot
