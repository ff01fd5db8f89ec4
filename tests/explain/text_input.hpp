// Bytes in memory, as the input of a reader.
#pragma once

#include <string_view>

#include "tools/trace/io/input.hpp"

namespace caulk::testing {

class TextInput final : public trace::Input {
 public:
  TextInput(std::string_view bytes, const trace::Meter& meter) : Input(meter), rest_(bytes) {}

 private:
  std::size_t produce(std::span<char> out) override {
    const std::size_t count = rest_.copy(out.data(), out.size());
    rest_.remove_prefix(count);
    return count;
  }

  std::string_view rest_;
};

}  // namespace caulk::testing
