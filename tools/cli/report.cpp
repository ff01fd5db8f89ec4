#include <algorithm>
#include <memory>

#include "tools/cli/commands.hpp"
#include "tools/cli/inputs.hpp"
#include "tools/cli/one_run.hpp"
#include "tools/cli/options.hpp"
#include "tools/cli/progress.hpp"
#include "tools/diagnose/history/job.hpp"
#include "tools/report/views.hpp"
#include "tools/trace/io/output.hpp"

namespace caulk::cli {
namespace {

// The page stays under 5 MB, to go by mail or into an issue. The rest is for the charts' few plain
// numbers, which their budgets do not count.
constexpr std::size_t kMostPageBytes = 4'950'000;
// The GPUs of one machine. More would leave each chart too little of the page.
constexpr std::size_t kMostChapters = 8;

// The lead comes first, and then those that differ from the rest. Their charts are empty.
std::vector<report::Chapter> choose_chapters(const diagnose::Diagnosis& diagnosis) {
  std::vector<std::size_t> wanted = {diagnosis.lead};
  wanted.insert(wanted.end(), diagnosis.odd_ones.begin(), diagnosis.odd_ones.end());
  for (std::size_t i = 0; i < diagnosis.devices.size(); ++i) wanted.push_back(i);
  std::vector<report::Chapter> chapters;
  for (const std::size_t i : wanted) {
    if (chapters.size() < kMostChapters &&
        std::ranges::count(chapters, i, &report::Chapter::device) == 0)
      chapters.push_back({i, {}});
  }
  return chapters;
}

// The charts share what the verdicts leave of the page.
std::string page_of(const diagnose::Job& job, const diagnose::Diagnosis& diagnosis) {
  // The lead's is the one that gets read closely.
  constexpr std::size_t kSharesOfLead = 3;
  std::vector<report::Chapter> chapters = choose_chapters(diagnosis);
  const std::size_t taken = std::min(kMostPageBytes, report::to_html(diagnosis, chapters).size());
  const std::size_t share = (kMostPageBytes - taken) / (chapters.size() - 1 + kSharesOfLead);
  for (report::Chapter& chapter : chapters) {
    const std::size_t shares = chapter.device == diagnosis.lead ? kSharesOfLead : 1;
    chapter.chart = report::make_chart(job.runs()[chapter.device], shares * share);
  }
  return report::to_html(diagnosis, chapters);
}

struct ReportCommand {
  std::string path;
  std::string page;
  std::optional<std::size_t> card;
  std::optional<int> device;
  trace::RunNumber run_number = trace::RunNumber::kLatest;

  void run() const {
    std::vector<trace::Trace> traces = load_job(path).traces;
    std::vector<std::string> inputs;
    inputs.reserve(traces.size());
    for (const trace::Trace& each : traces) inputs.push_back(each.path);
    trace::Output output(page, inputs);
    trace::RunChoice choice = take_run(traces, run_number);
    Progress progress("writing the report");
    const diagnose::Job job(std::move(traces), card, device);
    diagnose::Diagnosis diagnosis = job.diagnose(/*always_compare=*/true, progress.meter);
    diagnosis.run_choice = std::move(choice);
    output.write(page_of(job, diagnosis));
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
  add_run_option(command, options->run_number);
  command.callback([options] { options->run(); });
}

}  // namespace caulk::cli
