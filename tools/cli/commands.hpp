// Each subcommand adds itself to the application, and throws `Error` for bad input.
#pragma once

#include <CLI/App.hpp>
#include <string>
#include <vector>

namespace caulk::cli {

void add_replay(CLI::App& app);
void add_compare(CLI::App& app);
// `program` is what followed `--` on the command line.
void add_run(CLI::App& app, std::vector<std::string> program);

}  // namespace caulk::cli
