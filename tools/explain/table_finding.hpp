// A memory_summary() table gives peaks and counts, but neither the request nor the card.
#pragma once

#include "tools/explain/explanation.hpp"

namespace caulk::explain {

Cause verdict_on_table(const Message& table);
TableReading finding_in_table(const Message& table);

}  // namespace caulk::explain
