// Works out what else a message shows, once its verdict is known.
#pragma once

#include "tools/explain/explanation.hpp"

namespace caulk::explain {

Finding finding_in_message(const Message& message, const Figures& figures, Cause verdict);

}  // namespace caulk::explain
