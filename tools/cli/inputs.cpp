#include "tools/cli/inputs.hpp"

#include <algorithm>
#include <filesystem>
#include <iostream>

#include "caulk/sizes.hpp"
#include "tools/cli/progress.hpp"
#include "tools/trace/load.hpp"
#include "tools/trace/printable.hpp"
#include "tools/trace/reject.hpp"

namespace caulk::cli {
namespace {

namespace fs = std::filesystem;

// Shorter names first, so that rank2 comes before rank10.
std::vector<std::string> files_in(const std::string& folder) {
  std::vector<std::string> paths;
  std::error_code error;
  for (fs::recursive_directory_iterator each(folder, error), end; !error && each != end;
       each.increment(error)) {
    std::error_code ignored;
    if (each->path().filename().string().starts_with('.')) {
      each.disable_recursion_pending();
    } else if (each->is_regular_file(ignored)) {
      paths.push_back(each->path());
    }
  }
  if (error) reject("{}: {}", folder, error.message());
  std::ranges::sort(paths, {}, [](const std::string& path) {
    return std::pair(path.size(), std::string_view(path));
  });
  return paths;
}

}  // namespace

void warn(const std::string& text) { std::cerr << "caulk: " << printable(text) << '\n'; }

void warn_of_caveats(const trace::Trace& trace) {
  for (const std::string& caveat : trace.caveats) warn(fmt::format("{}: {}", trace.path, caveat));
}

trace::Trace load_file(const std::string& path) {
  Progress progress("reading " + fs::path(path).filename().string());
  return trace::load(path, progress.meter);
}

std::vector<trace::Trace> load_job(const std::string& path) {
  std::vector<trace::Trace> traces;
  if (std::error_code ignored; !fs::is_directory(path, ignored)) {
    traces.push_back(load_file(path));
    return traces;
  }
  std::vector<std::string> faults;
  for (const std::string& file : files_in(path)) {
    try {
      traces.push_back(load_file(file));
    } catch (const Error& error) {
      faults.emplace_back(error.what());
    }
  }
  if (traces.empty())
    reject("{}: the folder holds no recording{}", path,
           faults.empty() ? "" : "; " + faults.front());
  for (const std::string& fault : faults) warn("left out " + fault);
  return traces;
}

CLI::Option* add_size_option(CLI::App& command, const std::string& name,
                             std::optional<std::size_t>& size, const std::string& help) {
  const auto parse = [name, &size](const std::string& text) {
    try {
      size = text == "unlimited" ? kUnlimited : parse_size(text);
      if (size < 2 * kMiB) reject("it must be at least 2MiB (a bare number is bytes)");
    } catch (const Error& error) {
      reject("{}: {}", name, error.what());
    }
  };
  return command.add_option_function<std::string>(name, parse, help)->type_name("SIZE");
}

void add_device_option(CLI::App& command, std::optional<int>& device) {
  command
      .add_option_function<int>(
          "--device", [&device](int number) { device = number; },
          "One GPU of the trace (default: each)")
      ->type_name("N");
}

void add_json_flag(CLI::App& command, bool& wants_json) {
  command.add_flag("--json", wants_json, "Print one JSON object, with sizes in bytes");
}

}  // namespace caulk::cli
