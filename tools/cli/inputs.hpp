// How the subcommands read their files. Each throws `Error`.
#pragma once

#include <string>
#include <vector>

#include "tools/trace/trace.hpp"

namespace caulk::cli {

trace::Trace load_file(const std::string& path);

struct JobFiles {
  std::vector<trace::Trace> traces;
  // A reason for each file that was passed over.
  std::vector<std::string> left_out;
};

// A file, or the recordings in a folder. Other files there are named and passed over, and so are
// damaged recordings unless it `needs_all`.
JobFiles load_job(const std::string& path, bool needs_all = false);

void warn(const std::string& text);
void warn_of_caveats(const trace::Trace& trace);

}  // namespace caulk::cli
