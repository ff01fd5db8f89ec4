#include "tools/diagnose/moment/platform.hpp"

#include <re2/re2.h>

namespace caulk::diagnose {

std::optional<int> Platform::minor_in(std::string_view version) {
  static const RE2 numbers(R"(^(\d)\.(\d{1,3}))");
  int major = 0;
  int minor = 0;
  if (!RE2::PartialMatch(std::string(version), numbers, &major, &minor) || major > 2)
    return std::nullopt;
  return major == 2 ? minor : -1;
}

}  // namespace caulk::diagnose
