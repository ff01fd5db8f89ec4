#include <algorithm>
#include <memory>
#include <nlohmann/json.hpp>

#include "absl/strings/match.h"
#include "caulk/options.hpp"
#include "tools/cli/commands.hpp"
#include "tools/cli/options.hpp"
#include "tools/cli/package.hpp"
#include "tools/cli/simulation.hpp"
#include "tools/trace/reject.hpp"

namespace caulk::cli {
namespace {

// The first step makes the optimizer's state, the second is the first to run beside it, and the
// third starts from the cache that a whole step leaves.
constexpr int kSteps = 3;

struct FitCommand {
  Simulation simulation;
  int unit = 1;
  bool wants_json = false;
  std::vector<std::string> program;

  void run() const {
    const auto has_braces = [](const std::string& each) { return absl::StrContains(each, "{}"); };
    if (std::ranges::none_of(program, has_braces)) {
      reject(
          "give a command after --, with {{}} for the number, as in: "
          "caulk fit --card 24GiB -- python train.py --batch {{}}");
    }
    Options::from_environment();
    nlohmann::json options = simulation.to_json();
    options["request"]["stops_at_failure"] = true;
    options["fit"] = {{"unit", unit}, {"is_json", wants_json}};
    reach_every_python("fit");
    simulate(options, program);
  }
};

}  // namespace

void add_fit(CLI::App& app, std::vector<std::string> program) {
  CLI::App& command =
      *app.add_subcommand("fit", "Find the largest batch that fits a card, with no GPU");
  show_in_usage(command, "PROGRAM [ARGUMENT...]");
  command.footer(
      "Put {} where the number goes:\n  caulk fit --card 24GiB -- python "
      "train.py --batch {}");
  const auto fit = std::make_shared<FitCommand>();
  fit->program = std::move(program);
  fit->simulation.steps = kSteps;
  fit->simulation.add_options(command, "--card", "The card")->required();
  command.get_option("--steps")->default_str(std::to_string(kSteps));
  command.add_option("--multiple-of", fit->unit, "Try only multiples of this")
      ->type_name("N")
      ->check(CLI::Range(1, 1'000'000'000).description(""));
  add_json_flag(command, fit->wants_json);
  command.callback([fit] { fit->run(); });
}

}  // namespace caulk::cli
