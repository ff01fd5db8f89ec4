#include "allocator/base/check.hpp"

#include <cstdio>
#include <cstdlib>
#include <string>

#include "absl/strings/str_cat.h"
#include "caulk/error.hpp"

namespace caulk {
namespace {

std::string describe(const char* condition, const char* file, int line) {
  return absl::StrCat("broken invariant at ", file, ":", line, ": ", condition);
}

}  // namespace

void abort_on_broken_invariant(const char* condition, const char* file, int line) {
  std::fprintf(stderr, "caulk: %s\n", describe(condition, file, line).c_str());
  std::abort();
}

void throw_broken_invariant(const char* condition, const char* file, int line) {
  throw Error(ErrorCode::kInternal, describe(condition, file, line));
}

}  // namespace caulk
