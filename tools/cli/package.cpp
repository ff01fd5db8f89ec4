#include "tools/cli/package.hpp"

#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <system_error>

#include "tools/boot/variables.hpp"
#include "tools/trace/reject.hpp"

namespace caulk::cli {
namespace {

std::string variable(const char* name) {
  const char* const value = std::getenv(name);
  return value != nullptr ? value : "";
}

void set_search_path(const char* name, const std::string& first, const std::string& rest) {
  setenv(name, (first + (first.empty() || rest.empty() ? "" : ":") + rest).c_str(), 1);
}

void put_first(const boot::SearchPath& path, const std::string& entry) {
  // An outer `caulk run` or `caulk fit` has done it.
  if (variable(path.first_entries).find(entry) != std::string::npos) return;
  for (const char* const name : {path.variable, path.first_entries})
    set_search_path(name, entry, variable(name));
}

}  // namespace

std::filesystem::path python_package(std::string_view command) {
  std::error_code error;
  const std::filesystem::path program = std::filesystem::canonical("/proc/self/exe");
  const std::filesystem::path boot = canonical(program.parent_path() / "../boot", error);
  if (error) reject("caulk {} needs Caulk's Python package; install it with pip", command);
  return boot.parent_path();
}

void reach_every_python(std::string_view command) {
  put_first(boot::kPythonPath, python_package(command) / "boot");
  std::filesystem::path library =
      std::filesystem::canonical("/proc/self/exe").parent_path().parent_path() /
      "lib/libcaulk_boot.so";
  // LD_PRELOAD cannot hold a space.
  if (library.string().find(' ') != std::string::npos) {
    put_first(boot::kLibraryPath, library.parent_path());
    library = library.filename();
  }
  if (variable(boot::kLibraryVariable) == library) return;
  setenv(boot::kLibraryVariable, library.c_str(), 1);
  set_search_path(boot::kPreloads.variable, variable(boot::kPreloads.variable), library);
}

void become(std::vector<std::string> program) {
  std::vector<char*> arguments;
  arguments.reserve(program.size() + 1);
  for (std::string& each : program) arguments.push_back(each.data());
  arguments.push_back(nullptr);
  execvp(arguments.front(), arguments.data());
  reject("cannot run {}: {}", program.front(), std::generic_category().message(errno));
}

void become_python(std::string_view command, const std::string& module,
                   const std::vector<std::string>& arguments) {
  // The wheel's command names the Python that it is installed in.
  const char* const python = std::getenv("CAULK_PYTHON");
  std::vector<std::string> program = {python != nullptr ? python : "python3",
                                      python_package(command) / "_launch.py", module};
  program.insert(program.end(), arguments.begin(), arguments.end());
  become(std::move(program));
}

}  // namespace caulk::cli
