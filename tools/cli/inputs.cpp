#include "tools/cli/inputs.hpp"

#include <algorithm>
#include <filesystem>
#include <iostream>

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

JobFiles load_job(const std::string& path, bool needs_all) {
  JobFiles files;
  if (std::error_code ignored; !fs::is_directory(path, ignored)) {
    files.traces.push_back(load_file(path));
    return files;
  }
  for (const std::string& file : files_in(path)) {
    try {
      files.traces.push_back(load_file(file));
    } catch (const NotARecording& error) {
      files.left_out.emplace_back(error.what());
    } catch (const Error& error) {
      if (needs_all) throw;
      files.left_out.emplace_back(error.what());
    }
  }
  if (files.traces.empty()) {
    reject("{}: the folder holds no recording{}", path,
           files.left_out.empty() ? "" : "; " + files.left_out.front());
  }
  for (const std::string& reason : files.left_out) warn("left out " + reason);
  return files;
}

}  // namespace caulk::cli
