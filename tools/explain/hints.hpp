#pragma once

#include <string>
#include <vector>

#include "tools/explain/message.hpp"

namespace caulk::diagnose {

// Advice from the traceback above a message.
std::vector<std::string> hints_for(const Message& message);

}  // namespace caulk::diagnose
