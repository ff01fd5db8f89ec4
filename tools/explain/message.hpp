// What one out-of-memory message, or one memory_summary() table, states.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace caulk::diagnose {

enum class Field : std::uint8_t {
  kRequested,
  kTotal,
  kFree,
  kAllocated,
  kReserved,
  kReservedUnallocated,
  kProcessInUse,
  kPrivatePools,
  kAllowed,
  kDevice,
  // The rest are of a table.
  kPeakAllocated,
  kPeakReserved,
  kNonReleasable,
  kOoms,
  kRetries,
};

inline constexpr std::array<std::string_view, 15> kFieldNames = {
    "requested",      "total",          "free",
    "allocated",      "reserved",       "reserved_unallocated",
    "process_in_use", "private_pools",  "allowed",
    "device",         "peak_allocated", "peak_reserved",
    "non_releasable", "ooms",           "retries"};

enum class Form : std::uint8_t {
  // From the driver or a library, with no figures.
  kBare,
  kAllocator,
  kAsync,
  kMetal,
  kExabyte,
  kBlockLimit,
  // A failed attempt, after which the allocator tries again.
  kRetry,
  kHost,
  kSummary,
};

struct Message {
  Form form = Form::kBare;
  std::array<std::optional<std::size_t>, kFieldNames.size()> fields{};
  std::vector<std::size_t> other_processes{};
  // Such as "CUDA" or "HIP"; may be empty.
  std::string backend{};
  // The newest version that words it so; may be empty.
  std::string torch_version{};
  // Such as "rank 3"; may be empty.
  std::string source{};
  std::size_t line = 0;
  // The text before it and its own, without spaces.
  std::string context{};

  std::optional<std::size_t>& operator[](Field field) {
    return fields.at(static_cast<std::size_t>(field));
  }
  const std::optional<std::size_t>& operator[](Field field) const {
    return fields.at(static_cast<std::size_t>(field));
  }
};

}  // namespace caulk::diagnose
