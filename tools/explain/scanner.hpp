#pragma once

#include <vector>

#include "tools/explain/paste.hpp"

namespace caulk::explain {

// Every message and table, in the order of the text.
std::vector<Message> find_messages(const Paste& paste);

}  // namespace caulk::explain
