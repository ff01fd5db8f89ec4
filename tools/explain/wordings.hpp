// The phrases that out-of-memory messages are made of. A new wording is a row in wordings.cpp.
#pragma once

#include <optional>
#include <span>
#include <variant>

#include "tools/explain/message.hpp"

namespace caulk::explain {

// The size is what one more process holds.
struct OtherProcess {};
// Only Caulk words it so, although its error opens as PyTorch's does.
struct SignOfCaulk {};

struct Wording {
  // A regular expression, in which case and spaces are ignored, and SIZE is a number with its unit.
  const char* pattern = "";
  // A `Form` opens a message, and its group, if any, is the backend. A `Field` takes the size, or
  // else the number in its group.
  std::variant<Form, Field, OtherProcess, SignOfCaulk, Verdict, Stranding> meaning;
  std::optional<TorchVersions> torch_versions{};
};

std::span<const Wording> wordings();

}  // namespace caulk::explain
