// Made-up programs, for those who have no trace.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>

#include "tools/trace/trace.hpp"

namespace caulk::generate {

class Program;

inline constexpr std::size_t kDefaultSteps = 50;

struct Workload {
  std::string_view name;
  std::string_view summary;
  void (*run)(Program& program, std::size_t steps);

  trace::Trace make_trace(std::uint64_t seed, std::size_t steps = kDefaultSteps) const;
};

std::span<const Workload> workloads();

}  // namespace caulk::generate
