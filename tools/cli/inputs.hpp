// How the subcommands read their files. Each throws `Error`.
#pragma once

#include <string>
#include <vector>

#include "tools/diagnose/history/job.hpp"
#include "tools/trace/trace.hpp"

namespace caulk::cli {

trace::Trace load_file(const std::string& path);

struct JobFiles {
  // Each has been summarised.
  diagnose::Recordings recordings;
  // How many of them the host has the CPUs and the memory to read at once.
  std::size_t readers = 1;
  // A reason for each file that was passed over.
  std::vector<std::string> left_out;
};

// A file, or the recordings in a folder. Other files there are named and passed over, and so are
// damaged recordings unless it `needs_all`.
JobFiles load_job(const std::string& path, const diagnose::Inquiry& inquiry,
                  bool needs_all = false);

void warn(const std::string& text);
void warn_of_caveats(const trace::Trace& trace);

}  // namespace caulk::cli
