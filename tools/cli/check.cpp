#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "caulk/options.hpp"
#include "tools/cli/commands.hpp"
#include "tools/cli/package.hpp"

namespace caulk::cli {
namespace {

struct CheckCommand {
  // With the usual soak, and a little for starting and ending, this makes two minutes.
  static constexpr int kSecondsBesidesSoak = 105;
  // A day.
  static constexpr int kLongestSoak = 86400;

  bool is_json = false;
  int soak_seconds = 10;
  std::optional<int> seconds;
  // The Python side knows the checks, so it judges these.
  std::vector<std::string> names;

  void run() const {
    Options::from_environment();
    std::vector<std::string> arguments = {
        CAULK_VERSION, is_json ? "json" : "text", std::to_string(soak_seconds),
        std::to_string(seconds.value_or(kSecondsBesidesSoak + soak_seconds))};
    arguments.insert(arguments.end(), names.begin(), names.end());
    become_python("check", "check.command", arguments);
  }
};

}  // namespace

void add_check(CLI::App& app) {
  CLI::App& command = *app.add_subcommand("check", "Test and time Caulk on this machine's GPU");
  const auto check = std::make_shared<CheckCommand>();
  command.add_flag("--json", check->is_json, "Print one JSON object");
  command.add_option("--only", check->names, "Run only these checks; with no name, list them")
      ->type_name("NAME")
      ->delimiter(',')
      ->expected(0, -1);
  command.add_option("--time", check->seconds, "Seconds for the whole run; two minutes by default")
      ->check(CLI::Range(1, 2 * CheckCommand::kLongestSoak));
  command.add_option("--soak", check->soak_seconds, "Seconds of remapping beside running kernels")
      ->check(CLI::Range(1, CheckCommand::kLongestSoak))
      ->capture_default_str();
  command.callback([check] { check->run(); });
}

}  // namespace caulk::cli
