// One rank's trouble often brings the others down, and then its message is unlike theirs.
#pragma once

#include <span>

#include "tools/explain/explanation.hpp"

namespace caulk::explain {

// Sets `oddity`. Each rank is judged by its first failure.
void mark_odd_ranks(std::span<Explanation> failures);

}  // namespace caulk::explain
