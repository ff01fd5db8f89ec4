// Reads the tables of memory_summary() and nvidia-smi, which make sense only line by line.
#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "tools/logs/message.hpp"

namespace caulk::logs {

// A quick test of many lines at once.
bool may_have_tables(const std::string& text);

// Adds a row to the last of the tables, or starts another. Other lines are ignored.
void read_table_row(const std::string& line, std::size_t number, std::vector<Message>& tables);

// False for a table of which only the title was found.
bool has_content(const Message& table);

}  // namespace caulk::logs
