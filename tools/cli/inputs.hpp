// How the subcommands read their files and sizes. Each throws `Error`.
#pragma once

#include <CLI/App.hpp>
#include <cstddef>
#include <optional>
#include <string>
#include <vector>

#include "tools/trace/trace.hpp"

namespace caulk::cli {

trace::Trace load_file(const std::string& path);
// A file, or the recordings in a folder. Other files there are named and passed over.
std::vector<trace::Trace> load_job(const std::string& path);

void warn(const std::string& text);
void warn_of_caveats(const trace::Trace& trace);

// Of at least 2 MiB, or `unlimited`.
CLI::Option* add_size_option(CLI::App& command, const std::string& name,
                             std::optional<std::size_t>& size, const std::string& help);
void add_device_option(CLI::App& command, std::optional<int>& device);
void add_json_flag(CLI::App& command, bool& wants_json);

}  // namespace caulk::cli
