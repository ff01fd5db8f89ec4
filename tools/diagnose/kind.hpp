// The verdicts. docs/diagnose.md defines them.
#pragma once

#include <array>
#include <cstdint>
#include <string_view>

#include "caulk/verdict.hpp"

namespace caulk::diagnose {

// Where several explain a failure, the first is the verdict.
enum class Kind : std::uint8_t {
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
};

inline constexpr std::array<std::string_view, 12> kKindNames = {
    "oversized_request", "limit",       "fragmentation", "spike",     "leak",    "retained",
    "external",          "unexplained", "too_large",     "recovered", "healthy", "unknown"};

inline std::string_view name_of(Kind kind) { return kKindNames.at(static_cast<std::size_t>(kind)); }

inline Kind kind_of(Verdict verdict) {
  switch (verdict) {
    case Verdict::kOversizedRequest: return Kind::kOversizedRequest;
    case Verdict::kLimit: return Kind::kLimit;
    case Verdict::kFragmentation: return Kind::kFragmentation;
    case Verdict::kExternal: return Kind::kExternal;
    case Verdict::kUnexplained: return Kind::kUnexplained;
    case Verdict::kTooLarge: break;
  }
  return Kind::kTooLarge;
}

}  // namespace caulk::diagnose
