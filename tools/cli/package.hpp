// For the commands whose work is done in Python.
#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

namespace caulk::cli {

// The folder of the `caulk` package. Throws `Error`, naming `command`, if it is not installed.
std::filesystem::path python_package(std::string_view command);

// From now on, each Python process below this one begins with the package's boot/sitecustomize.py.
void reach_every_python(std::string_view command);

// The program takes over this process, so its exit status and signals need no passing on.
[[noreturn]] void become(std::vector<std::string> program);
// Becomes `main(*arguments)` of a module of the Python package.
[[noreturn]] void become_python(std::string_view command, const std::string& module,
                                const std::vector<std::string>& arguments);

}  // namespace caulk::cli
