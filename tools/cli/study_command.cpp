#include "tools/cli/study_command.hpp"

#include <fmt/ranges.h>

#include <iostream>

#include "tools/cli/inputs.hpp"
#include "tools/cli/options.hpp"
#include "tools/cli/progress.hpp"
#include "tools/report/study_views.hpp"

namespace caulk::cli {

void StudyCommand::add_options(CLI::App& command) {
  command
      .add_option("--policy", plan.policies,
                  fmt::format("One of {}, with :SETTINGS or without; may be repeated",
                              fmt::join(replay::policy_families(), ", ")))
      ->type_name("POLICY")
      ->allow_extra_args(false);
  CLI::Option* const capacity =
      add_size_option(command, "--capacity", plan.capacity,
                      "The memory available, or unlimited (default: what the trace shows)");
  add_device_option(command, plan.device);
  command
      .add_option_function<std::string>(
          "--empty-cache",
          [this](const std::string& mode) {
            plan.empty_cache =
                mode == "keep" ? replay::EmptyCache::kKeep : replay::EmptyCache::kIgnore;
          },
          "Replay empty_cache calls (default: ignore for a snapshot, keep for a Caulk trace)")
      ->type_name("MODE")
      ->check(CLI::IsMember({"keep", "ignore"}));
  command
      .add_flag("--verify", plan.verify,
                "Check the model of PyTorch against the recorded addresses")
      ->excludes(capacity);
  command.add_flag("--skip-hazards", plan.skips_hazards,
                   "Do not watch for unsafe reuse of memory, which takes most of the time");
  add_json_flag(command, wants_json);
}

void StudyCommand::run() {
  // All input is checked before any of the slow work.
  for (const std::string& policy : plan.policies) replay::parse_policy(policy);
  std::vector<trace::Trace> traces;
  traces.reserve(paths.size());
  for (const std::string& path : paths) traces.push_back(load_file(path));
  for (const trace::Trace& trace : traces) {
    warn_of_caveats(trace);
    if (replay::devices_of(trace, plan.device).empty()) warn(trace.path + " holds no requests");
  }

  const std::vector<replay::Study> studies = [&] {
    Progress progress("replaying");
    return replay::study(traces, plan, progress.meter);
  }();
  std::cout << (wants_json ? report::to_json(studies) : report::to_text(studies));
}

}  // namespace caulk::cli
