// Undoes what terminals, loggers and chat boxes do to a line.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "tools/logs/message.hpp"

namespace caulk::logs {

// Removes colours, and turns escaped line breaks and spaces into real ones.
void unescape(std::string& text);

// Takes off the labels and times that loggers put before a line. Gives the source, if one is named.
std::optional<Source> strip_prefix(std::string_view& line);

}  // namespace caulk::logs
