// Restrictions that a process puts on itself and on all that it starts. None can be undone.
#pragma once

#include <string>
#include <vector>

namespace caulk::shadow {

// The calls in system_calls.hpp now stop for the supervisor, and fail if there is none.
void intercept_system_calls();

// A second guard, beneath the shadow: a write that got past it would fail, outside these folders.
// It takes Landlock, and so Linux 5.19. Without that, it does nothing.
void forbid_writes_outside(const std::vector<std::string>& folders);

}  // namespace caulk::shadow
