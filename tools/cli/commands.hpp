// Each subcommand adds itself to the application, and throws `Error` for bad input.
#pragma once

#include <CLI/App.hpp>

namespace caulk::cli {

void add_replay(CLI::App& app);
void add_compare(CLI::App& app);

}  // namespace caulk::cli
