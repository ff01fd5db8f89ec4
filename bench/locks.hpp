#pragma once

namespace caulk::bench {

void add_lock_cases();

}  // namespace caulk::bench
