// Compacted text has no spaces or decoration, so it reads the same however it was wrapped or
// quoted.
#pragma once

#include <re2/re2.h>

#include <string>
#include <string_view>

namespace caulk::logs {

void append_compacted(std::string_view raw, std::string& compacted);

// A regular expression for compacted text, from one in which case and spaces are ignored. SIZE is a
// number with its unit, and BYTES a count of them with separators; each makes two groups. FRAME is
// what comes before a function's name in a traceback, as Python or a notebook prints it.
std::string expression_of(std::string_view pattern);
const RE2::Options& expression_options();

}  // namespace caulk::logs
