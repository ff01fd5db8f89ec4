// Every system call of Linux that names a file or could change one, and what becomes of it.
#pragma once

#include <seccomp.h>

#include <optional>
#include <span>

#include "tools/simulated_gpu/shadow/file_calls.hpp"

namespace caulk::shadow {

// The program stops at this call, if its arguments meet the condition.
struct Interception {
  const char* name;
  void (*handle)(FileCall call);
  std::optional<scmp_arg_cmp> condition = {};
};

// This call fails at once.
struct Refusal {
  const char* name;
  int error;
  std::optional<scmp_arg_cmp> condition = {};
};

// Calls that are newer than this have not been reviewed, and fail as on a kernel that lacks them.
inline constexpr const char* kNewestReviewedCall = "futex_waitv";

std::span<const Interception> interceptions();
std::span<const Refusal> refusals();

}  // namespace caulk::shadow
