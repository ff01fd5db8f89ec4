#include <unistd.h>

#include <iostream>
#include <memory>

#include "tools/cli/commands.hpp"
#include "tools/cli/inputs.hpp"
#include "tools/cli/options.hpp"
#include "tools/diagnose/moment/messages/explanation.hpp"
#include "tools/report/views.hpp"
#include "tools/trace/reject.hpp"

namespace caulk::cli {
namespace {

struct ExplainCommand {
  std::string path = "-";
  bool wants_json = false;

  void run() const {
    if (path == "-" && isatty(STDIN_FILENO) != 0)
      warn("paste the message, then press Ctrl-D on a new line");
    try {
      trace::Meter unwatched;
      const std::vector<diagnose::Explanation> found =
          diagnose::explain_log(*trace::Input::open(path, unwatched));
      std::cout << (wants_json ? report::to_json(found) : report::to_text(found));
    } catch (const Error& error) {
      reject("{}: {}", path == "-" ? "standard input" : path, error.what());
    }
  }
};

}  // namespace

void add_explain(CLI::App& app) {
  CLI::App& command = *app.add_subcommand(
      "explain",
      "Explain an out-of-memory message, a log, or a table of memory_summary() or nvidia-smi");
  const auto options = std::make_shared<ExplainCommand>();
  command.add_option("FILE", options->path, "The text (default: standard input)");
  add_json_flag(command, options->wants_json);
  command.callback([options] { options->run(); });
}

}  // namespace caulk::cli
