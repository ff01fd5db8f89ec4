// Reads a log of any length into messages, in constant memory.
#pragma once

#include <functional>
#include <string_view>

#include "tools/logs/message.hpp"
#include "tools/trace/io/input.hpp"

namespace caulk::logs {

// `on_lines` gets the raw text that was read closely: the start, the end, and all near a message.
void read_log(trace::Input& input, const std::function<void(Message)>& on_message,
              const std::function<void(std::string_view)>& on_lines);

}  // namespace caulk::logs
