// Who holds the live memory at `Run::focus`.
#pragma once

#include <vector>

#include "tools/diagnose/diagnosis.hpp"
#include "tools/diagnose/run.hpp"

namespace caulk::diagnose {

// Both give the largest first.
std::vector<Holding> holders_by_site(const Run& run);
std::vector<Holding> holders_by_role(const Run& run);

std::size_t bytes_in_role(const Run& run, Role role);

}  // namespace caulk::diagnose
