#include "tools/cli/study_command.hpp"

#include <iostream>

#include "caulk/sizes.hpp"
#include "tools/report/study_views.hpp"
#include "tools/trace/load.hpp"
#include "tools/trace/reject.hpp"

namespace caulk::cli {
namespace {

std::size_t parse_capacity(const std::string& text) {
  try {
    const std::size_t capacity = text == "unlimited" ? kUnlimited : parse_size(text);
    if (capacity < 2 * kMiB) reject("it must be at least 2MiB (a bare number is bytes)");
    return capacity;
  } catch (const Error& error) {
    reject("--capacity: {}", error.what());
  }
}

}  // namespace

void StudyCommand::add_options(CLI::App& command) {
  command
      .add_option("--policy", plan.policies,
                  "caulk[:OPTIONS] or pytorch[:SETTINGS]; may be repeated")
      ->type_name("POLICY")
      ->allow_extra_args(false);
  CLI::Option* const capacity =
      command
          .add_option_function<std::string>(
              "--capacity",
              [this](const std::string& text) { plan.capacity = parse_capacity(text); },
              "The memory available (default: what the trace shows, else unlimited)")
          ->type_name("SIZE|unlimited");
  command
      .add_option_function<int>(
          "--device", [this](int device) { plan.device = device; },
          "One GPU of the trace (default: each)")
      ->type_name("N");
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
  command.add_flag("--json", wants_json, "Print one JSON object, with sizes in bytes");
}

void StudyCommand::run() {
  // All input is checked before any of the slow work.
  for (const std::string& policy : plan.policies) replay::parse_policy(policy);
  std::vector<trace::Trace> traces;
  traces.reserve(paths.size());
  for (const std::string& path : paths) traces.push_back(trace::load(path));

  std::vector<replay::Study> studies;
  for (const trace::Trace& trace : traces) {
    if (trace.devices.empty()) std::cerr << "caulk: " << trace.path << " holds no requests\n";
    for (replay::Study& each : replay::study(trace, plan)) studies.push_back(std::move(each));
  }
  std::cout << (wants_json ? report::to_json(studies) : report::to_text(studies));
}

}  // namespace caulk::cli
