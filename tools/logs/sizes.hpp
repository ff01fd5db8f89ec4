// Reads the sizes that messages state.
#pragma once

#include <cstddef>
#include <optional>
#include <string>

namespace caulk::logs {

// `number` is digits, commas and at most one point. Unset past any real size, as 17179869184.00 GiB
// is.
std::optional<std::size_t> size_in(std::string number, const std::string& unit);

// The bytes of a TensorFlow tensor, from "16,64,300" and "float". Unset for an unknown type.
std::optional<std::size_t> tensor_size(const std::string& shape, const std::string& type);

}  // namespace caulk::logs
