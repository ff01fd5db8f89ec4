// Whose code a frame is, from its path alone.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "tools/trace/stacks.hpp"

namespace caulk::diagnose {

enum class Owner : std::uint8_t {
  kNative,
  // The standard library, generated code, and what only starts a program: notebooks, debuggers.
  kPython,
  kTorch,
  // Any other installed package. It may be the user's.
  kLibrary,
  kUser,
};

struct Origin {
  Owner owner = Owner::kNative;
  std::string package{};
  // With forward slashes. For a package, it starts at the package's name.
  std::string path{};
};

Origin origin_of(const trace::Frame& frame);

std::string_view base_name(std::string_view path);

}  // namespace caulk::diagnose
