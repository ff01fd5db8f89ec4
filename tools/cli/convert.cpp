#include <memory>

#include "tools/cli/commands.hpp"
#include "tools/cli/inputs.hpp"
#include "tools/cli/options.hpp"
#include "tools/cli/progress.hpp"
#include "tools/replay/rerecord.hpp"
#include "tools/replay/study.hpp"
#include "tools/trace/reject.hpp"
#include "tools/trace/snapshot/writer.hpp"
#include "tools/trace/text/text_trace.hpp"

namespace caulk::cli {
namespace {

struct ConvertCommand {
  std::string from;
  std::string to;
  std::string format;
  std::string policy;
  std::optional<std::size_t> capacity;

  bool wants_snapshot() const {
    if (!format.empty()) return format == "snapshot";
    std::string_view name = to;
    if (name.ends_with(".gz") || name.ends_with(".zst")) name = name.substr(0, name.rfind('.'));
    if (name.ends_with(".json") || name.ends_with(".html") || name.ends_with(".csv")) {
      reject("{}: convert writes a snapshot (.pickle) or a Caulk trace (.trace)", to);
    }
    return name.ends_with(".pickle") || name.ends_with(".pkl");
  }

  void replay_under_policy(trace::Trace& trace) const {
    for (trace::DeviceTrace& device : trace.devices) {
      if (capacity)
        device.card = device.room_at_start = capacity != kUnlimited ? capacity : std::nullopt;
      replay::Rerecording made = replay::rerecord(device, replay::parse_policy(policy),
                                                  {replay::capacity_for(device, capacity).first});
      device = std::move(made.trace);
      if (!made.is_whole)
        warn(fmt::format("{} runs out of memory on GPU {}, so its history ends there", policy,
                         device.device));
    }
    trace.caveats.push_back(fmt::format("This is a replay under {}, not a recording.", policy));
  }

  void run() const {
    const bool is_snapshot = wants_snapshot();
    if (!policy.empty()) replay::parse_policy(policy);
    trace::Output output(to, {from});
    trace::Trace trace = load_file(from);
    warn_of_caveats(trace);
    const Progress progress("writing " + to);
    if (!policy.empty()) replay_under_policy(trace);
    if (is_snapshot) {
      for (trace::DeviceTrace& device : trace.devices) replay::ensure_layout(device);
      write_snapshot(trace, output);
    } else {
      write_text_trace(trace, output);
    }
    output.commit();
  }
};

}  // namespace

void add_convert(CLI::App& app) {
  CLI::App& command = *app.add_subcommand(
      "convert", "Write a recording as a Caulk trace, or as a snapshot for memory_viz");
  const auto options = std::make_shared<ConvertCommand>();
  command.add_option("IN", options->from, "A recording of any format")->required();
  command
      .add_option(
          "OUT", options->to,
          "A snapshot if it ends in .pickle or .pkl, else a Caulk trace; .gz or .zst compresses it")
      ->required();
  command.add_option("--to", options->format, "The format, whatever the name")
      ->check(CLI::IsMember({"snapshot", "trace"}));
  CLI::Option* const policy =
      command.add_option("--policy", options->policy, "Write a replay under this policy")
          ->type_name("POLICY");
  add_size_option(command, "--capacity", options->capacity, "The memory available to that replay")
      ->needs(policy);
  command.callback([options] { options->run(); });
}

}  // namespace caulk::cli
