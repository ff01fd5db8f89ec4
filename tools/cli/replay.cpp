#include <memory>

#include "tools/cli/commands.hpp"
#include "tools/cli/study_command.hpp"

namespace caulk::cli {

void add_replay(CLI::App& app) {
  CLI::App& command = *app.add_subcommand("replay", "Replay a trace through allocation policies");
  const auto study = std::make_shared<StudyCommand>();
  command.add_option("TRACE", study->paths.emplace_back(), "A recording of any format")->required();
  study->add_options(command);
  command.callback([study] { study->run(); });
}

}  // namespace caulk::cli
