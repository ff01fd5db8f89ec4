// The verdicts. docs/diagnose.md defines them.
#pragma once

#include <array>
#include <cstdint>
#include <string_view>

#include "caulk/verdict.hpp"

namespace caulk::diagnose {

// Where several explain a failure, the first is the verdict.
enum class Cause : std::uint8_t {
  kOversizedRequest,
  kLimit,
  kFragmentation,
  kSpike,
  kLeak,
  kRetained,
  kExternal,
  kUnexplained,
  kTooLarge,
  kRecovered,
  kHealthy,
  kUnknown,
  // Only a message shows the causes from here on.
  kHostMemory,
  kNotMemory,
};

// The names of the causes that a recording can show.
inline constexpr std::array<std::string_view, 12> kCauseNames = {
    "oversized_request", "limit",       "fragmentation", "spike",     "leak",    "retained",
    "external",          "unexplained", "too_large",     "recovered", "healthy", "unknown"};

inline std::string_view name_of(Cause kind) {
  if (kind == Cause::kHostMemory) return "host_memory";
  if (kind == Cause::kNotMemory) return "not_memory";
  return kCauseNames.at(static_cast<std::size_t>(kind));
}

inline Cause cause_of(Verdict verdict) {
  switch (verdict) {
    case Verdict::kOversizedRequest: return Cause::kOversizedRequest;
    case Verdict::kLimit: return Cause::kLimit;
    case Verdict::kFragmentation: return Cause::kFragmentation;
    case Verdict::kExternal: return Cause::kExternal;
    case Verdict::kUnexplained: return Cause::kUnexplained;
    case Verdict::kTooLarge: break;
  }
  return Cause::kTooLarge;
}

}  // namespace caulk::diagnose
