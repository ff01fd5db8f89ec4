// Paragraphs that depend on the user's shell and versions.
#pragma once

#include <string>
#include <vector>

#include "tools/diagnose/platform.hpp"

namespace caulk::report {

// The policy is named as for `--policy`.
std::string how_to_use(const diagnose::Platform& platform, const std::string& policy);
// A snapshot with history and stacks.
std::string how_to_record(const diagnose::Platform& platform);
std::string advice_on_host_memory(const diagnose::Platform& platform);
// Why a driver may refuse memory that it reports as free.
std::vector<std::string> causes_outside_the_card(const diagnose::Platform& platform);

}  // namespace caulk::report
