#include <fmt/format.h>

#include <memory>

#include "tools/cli/commands.hpp"
#include "tools/generate/workloads.hpp"
#include "tools/trace/text/text_trace.hpp"

namespace caulk::cli {
namespace {

struct GenerateCommand {
  std::string path = "-";
  std::uint32_t seed = 1;
  std::size_t steps = generate::kDefaultSteps;

  void run(const generate::Workload& workload) const {
    trace::Output output(path, {});
    write_text_trace(workload.make_trace(seed, steps), output);
    output.commit();
  }
};

}  // namespace

void add_generate(CLI::App& app) {
  constexpr std::size_t kMostSteps = 20'000;
  CLI::App& command = *app.add_subcommand("generate", "Write the trace of a made-up workload");
  const auto options = std::make_shared<GenerateCommand>();
  command.add_option("-o,--output", options->path, "The file, in place of standard output")
      ->type_name("FILE");
  command.add_option("--seed", options->seed, "The same seed gives the same trace")
      ->capture_default_str();
  command.add_option("--steps", options->steps, "How long it runs")
      ->check(CLI::Range(std::size_t{1}, kMostSteps))
      ->capture_default_str();

  std::vector<std::string> names;
  std::string summaries = "Workloads:";
  for (const generate::Workload& each : generate::workloads()) {
    names.emplace_back(each.name);
    summaries += fmt::format("\n  {:<27}{}", each.name, each.summary);
  }
  CLI::Option* const name = command.add_option("WORKLOAD")->required()->check(CLI::IsMember(names));
  command.footer(summaries)->callback([options, name] {
    for (const generate::Workload& each : generate::workloads()) {
      if (each.name == name->as<std::string>()) options->run(each);
    }
  });
}

}  // namespace caulk::cli
