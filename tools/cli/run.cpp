#include <cstdlib>
#include <filesystem>
#include <memory>
#include <nlohmann/json.hpp>
#include <optional>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "caulk/options.hpp"
#include "tools/boot/remote_launchers.hpp"
#include "tools/cli/commands.hpp"
#include "tools/cli/package.hpp"
#include "tools/cli/simulation.hpp"
#include "tools/trace/reject.hpp"

namespace caulk::cli {
namespace {

namespace fs = std::filesystem;

// The other options stay as they were written, since naming a backing means more than its default.
void set_overflow(const std::string& size) {
  if (size.find(',') != std::string::npos)
    reject("--overflow takes one size, such as 4GiB or 1.5GiB");
  std::string options = "overflow=" + size;
  Options::parse(options);
  const char* const earlier = std::getenv("CAULK_CONF");
  for (const absl::string_view item :
       absl::StrSplit(earlier != nullptr ? earlier : "", ',', absl::SkipWhitespace())) {
    if (!absl::StartsWith(absl::StripAsciiWhitespace(item), "overflow"))
      absl::StrAppend(&options, ",", item);
  }
  setenv("CAULK_CONF", options.c_str(), 1);
}

struct RunCommand {
  std::string allocator = "caulk";
  std::string folder = "caulk-snapshots";
  std::optional<std::string> overflow;
  std::size_t history = 200'000;
  bool dumps_at_exit = false;
  bool traces = false;
  bool omits_names = false;
  Simulation simulation;
  bool is_simulated = false;
  std::vector<std::string> program;

  // Every Python process below this one imports boot/sitecustomize.py, which reads these.
  void prepare_environment() const {
    reach_every_python("run");
    setenv("CAULK_RUN_ALLOCATOR", allocator.c_str(), 1);
    setenv("CAULK_RUN_FOLDER", fs::absolute(folder).c_str(), 1);
    setenv("CAULK_RUN_HISTORY", std::to_string(history).c_str(), 1);
    setenv("CAULK_RUN_DUMP_AT_EXIT", dumps_at_exit || is_simulated ? "1" : "", 1);
    setenv("CAULK_RUN_TRACE", traces ? "1" : "", 1);
    setenv("CAULK_RUN_NO_NAMES", omits_names ? "1" : "", 1);
    setenv("CAULK_RUN_COMMAND", fs::canonical("/proc/self/exe").c_str(), 1);
  }

  void run() const {
    if (program.empty()) reject("name a command after --, as in: caulk run -- python train.py");
    if (traces && allocator != "caulk") reject("--trace needs --allocator caulk");
    if (overflow && allocator != "caulk") reject("--overflow needs --allocator caulk");
    if (allocator == "caulk") Options::from_environment();
    if (overflow) set_overflow(*overflow);
    prepare_environment();
    if (is_simulated) simulate(simulation.to_json(), program);
    if (std::getenv("CAULK_SIMULATION") == nullptr)
      boot::warn_if_out_of_reach(program.front().c_str());
    become(program);
  }
};

}  // namespace

void add_run(CLI::App& app, std::vector<std::string> program) {
  CLI::App& command = *app.add_subcommand(
      "run", "Run the PyTorch program after -- under Caulk, with a flight recorder");
  show_in_usage(command, "PROGRAM [ARGUMENT...]");
  command.footer("For example: caulk run -- python train.py");
  const auto run = std::make_shared<RunCommand>();
  run->program = std::move(program);
  command.add_option("--allocator", run->allocator, "The allocator to use")
      ->check(CLI::IsMember({"caulk", "pytorch"}))
      ->capture_default_str();
  command
      .add_option("--overflow", run->overflow,
                  "Let up to this much of a spike go to host memory (experimental)")
      ->type_name("SIZE");
  command.add_option("-o,--output", run->folder, "The folder for snapshots and traces")
      ->capture_default_str();
  command.add_option("--history", run->history, "How many events to keep for each GPU; 0 for none")
      ->check(CLI::Range(0, 1'000'000'000))
      ->capture_default_str();
  command.add_flag("--dump-at-exit", run->dumps_at_exit, "Write a snapshot at exit too");
  command.add_flag("--no-names", run->omits_names,
                   "Leave variables' names, lines of source and annotations out of snapshots");
  command.add_flag("--trace", run->traces, "Also record the whole run in Caulk's own format");
  CLI::Option* const card =
      run->simulation.add_options(command, "--simulate", "Use no GPU, but simulate this one");
  command
      .add_flag("--real-saves", run->simulation.has_real_saves,
                "Let a simulated run change real files, with its meaningless numbers")
      ->needs(card);
  command
      .add_flag("--no-values", run->simulation.omits_values,
                "Let simulated memory read as zeros, which is faster")
      ->needs(card);
  command.callback([run, card] {
    run->is_simulated = card->count() > 0;
    run->run();
  });
}

}  // namespace caulk::cli
