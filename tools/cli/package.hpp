// For the commands whose work is done in Python.
#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

namespace caulk::cli {

// The folder of the `caulk` package. Throws `Error`, naming `command`, if it is not installed.
std::filesystem::path python_package(std::string_view command);

// The program takes over this process, so its exit status and signals need no passing on.
[[noreturn]] void become(std::vector<std::string> program);

}  // namespace caulk::cli
