#include <memory>

#include "tools/cli/commands.hpp"
#include "tools/cli/study_command.hpp"

namespace caulk::cli {

void add_compare(CLI::App& app) {
  CLI::App& command =
      *app.add_subcommand("compare", "Compare policies, and find the least capacity of each");
  const auto study = std::make_shared<StudyCommand>();
  study->plan.search_capacity = true;
  command.add_option("TRACE", study->paths, "Recordings of any format")->required();
  study->add_options(command);
  command.callback([study] { study->run(); });
}

}  // namespace caulk::cli
