#include <CLI/CLI.hpp>
#include <cstdio>
#include <cstdlib>
#include <exception>
#include <iostream>
#include <mutex>
#include <new>
#include <stdexcept>

#include "tools/cli/commands.hpp"
#include "tools/cli/inputs.hpp"

namespace {

constexpr int kBadUsageOrInput = 2;

int fail(const char* reason) {
  caulk::cli::warn(reason);
  return kBadUsageOrInput;
}

// Nothing catches std::bad_alloc, so it comes here without unwinding the stack. That matters
// because Abseil's containers cannot be destroyed once they have failed to grow. An unfinished
// output fares as it would if the process were killed.
[[noreturn]] void exit_without_unwinding() {
  if (std::current_exception() == nullptr) std::abort();
  // Several threads may run short at once. The first reports it, and the rest wait here for the
  // end.
  static std::mutex reporting;
  reporting.lock();
  try {
    throw;
  } catch (const std::bad_alloc&) {
    std::fputs("caulk: this machine has too little memory for the input\n", stderr);
  } catch (const std::exception& error) {
    fail(error.what());
  }
  std::_Exit(kBadUsageOrInput);
}

int run(int argc, char** argv) {
  caulk::cli::hand_over_if_pythons(argc, argv);
  CLI::App app("Finds out why a GPU ran out of memory, and what will help.", "caulk");
  app.set_version_flag("--version", CAULK_VERSION);
  app.require_subcommand(0, 1);
  int status = 0;
  caulk::cli::add_explain(app);
  caulk::cli::add_diagnose(app, status);
  caulk::cli::add_report(app);
  caulk::cli::add_replay(app);
  caulk::cli::add_compare(app);
  caulk::cli::add_convert(app);
  caulk::cli::add_generate(app);
  caulk::cli::list_python_commands(app);
  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    return error.get_exit_code() == 0 ? app.exit(error) : fail(error.what());
  }
  if (app.get_subcommands().empty()) {
    std::cerr << app.help();
    return kBadUsageOrInput;
  }
  return std::cout.flush() ? status : fail("cannot write the results");
}

}  // namespace

int main(int argc, char** argv) {  // NOLINT(bugprone-exception-escape)
  std::set_terminate(exit_without_unwinding);
  try {
    return run(argc, argv);
  } catch (const std::runtime_error& error) {
    return fail(error.what());
  }
}
