#include <algorithm>
#include <memory>

#include "tools/cli/commands.hpp"
#include "tools/cli/inputs.hpp"
#include "tools/cli/options.hpp"
#include "tools/cli/progress.hpp"
#include "tools/diagnose/job.hpp"
#include "tools/report/diagnosis_views.hpp"
#include "tools/trace/io/output.hpp"

namespace caulk::cli {
namespace {

// These keep the page under 5 MB.
constexpr std::size_t kMostChapters = 8;
constexpr std::size_t kMostLifespans = 64'000;

std::vector<report::Chapter> chapters_of(const diagnose::Job& job,
                                         const diagnose::Diagnosis& diagnosis) {
  std::vector<std::size_t> wanted = {diagnosis.lead};
  wanted.insert(wanted.end(), diagnosis.odd_ones.begin(), diagnosis.odd_ones.end());
  for (std::size_t i = 0; i < diagnosis.devices.size(); ++i) wanted.push_back(i);
  const std::size_t count = std::min(diagnosis.devices.size(), kMostChapters);
  std::vector<report::Chapter> chapters;
  for (const std::size_t i : wanted) {
    if (chapters.size() == count || std::ranges::count(chapters, i, &report::Chapter::device) > 0)
      continue;
    chapters.push_back({i, make_chart(job.runs()[i], kMostLifespans / count)});
  }
  return chapters;
}

struct ReportCommand {
  std::string path;
  std::string page;
  std::optional<std::size_t> card;
  std::optional<int> device;

  void run() const {
    std::vector<trace::Trace> traces = load_job(path).traces;
    std::vector<std::string> inputs;
    inputs.reserve(traces.size());
    for (const trace::Trace& each : traces) inputs.push_back(each.path);
    trace::Output output(page, inputs);
    Progress progress("writing the report");
    const diagnose::Job job(std::move(traces), card, device);
    const diagnose::Diagnosis diagnosis = job.diagnose(/*always_compare=*/true, progress.meter);
    output.write(report::to_html(diagnosis, chapters_of(job, diagnosis)));
    output.commit();
  }
};

}  // namespace

void add_report(CLI::App& app) {
  CLI::App& command = *app.add_subcommand(
      "report", "Write the diagnosis as one web page, with a timeline and a memory map");
  const auto options = std::make_shared<ReportCommand>();
  command.add_option("TRACE", options->path, "A recording, or a folder with one for each rank")
      ->required();
  command.add_option("-o,--output", options->page, "The page to write")
      ->type_name("FILE.html")
      ->required();
  add_size_option(command, "--capacity", options->card, "The size of the card");
  add_device_option(command, options->device);
  command.callback([options] { options->run(); });
}

}  // namespace caulk::cli
