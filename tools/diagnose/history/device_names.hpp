// What tells a job's devices apart.
#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "tools/trace/trace.hpp"

namespace caulk::diagnose {

struct ProcessName {
  std::optional<std::size_t> rank{};
  // Empty unless it is known, and there are or may be others.
  std::string host{};
  // Empty unless another recording would have the same name without it.
  std::string file{};

  bool operator==(const ProcessName&) const = default;
};

struct DeviceName {
  int device = 0;
  ProcessName process{};

  bool operator==(const DeviceName&) const = default;
};

// One for each trace.
std::vector<ProcessName> process_names(std::span<const trace::Trace* const> traces);

}  // namespace caulk::diagnose
