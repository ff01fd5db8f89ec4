#include "tools/cli/simulation.hpp"

#include <CLI/CLI.hpp>
#include <cstdlib>
#include <filesystem>
#include <nlohmann/json.hpp>

#include "absl/strings/ascii.h"
#include "caulk/sizes.hpp"
#include "tools/cli/package.hpp"
#include "tools/trace/printable.hpp"
#include "tools/trace/reject.hpp"

namespace caulk::cli {
namespace {

// The simulated GPU's own limit.
constexpr int kMostGpus = 256;
// PyTorch's first request takes this much of a card.
constexpr std::size_t kLeastRoom = 2 * kMiB;
// Far beyond any card, and well within the addresses of a process.
constexpr std::size_t kMostRoom = 4096 * kGiB;

// Zero for a card's name, which a bare number such as 4090 is too.
std::size_t room_in(const std::string& card) {
  std::size_t room = 0;
  try {
    room = parse_size(card);
  } catch (const Error&) {
    return 0;
  }
  if (room >= kLeastRoom && room <= kMostRoom) return room;
  if (absl::ascii_isdigit(static_cast<unsigned char>(card.back()))) return 0;
  reject("a simulated card has from 2MiB to 4TiB, not {}", excerpt(card));
}

}  // namespace

CLI::Option* Simulation::add_options(CLI::App& command, const std::string& card_option,
                                     const std::string& card_help) {
  CLI::Option* const option =
      command
          .add_option(card_option, card,
                      card_help + ": a size such as 24GiB, or a name such as h100")
          ->type_name("CARD");
  command.add_option("--gpus", gpus, "How many such cards the machine has")
      ->type_name("N")
      ->check(CLI::Range(1, kMostGpus).description(""))
      ->needs(option);
  command.add_option("--steps", steps, "Stop after this many steps of the program's loop")
      ->type_name("N")
      ->check(CLI::Range(1, 1'000'000'000).description(""))
      ->needs(option);
  return option;
}

nlohmann::json Simulation::to_json() const {
  const std::string name(absl::StripAsciiWhitespace(card));
  return {{"card", printable(name)},
          {"room", room_in(name)},
          {"request",
           {{"gpus", gpus},
            {"steps", steps ? nlohmann::json(*steps) : nullptr},
            {"has_real_saves", has_real_saves},
            {"tracks_values", !omits_values}}}};
}

void simulate(const nlohmann::json& options, const std::vector<std::string>& program) {
  setenv("CAULK_RUN_COMMAND", std::filesystem::canonical("/proc/self/exe").c_str(), 1);
  std::vector<std::string> arguments = {options.dump()};
  arguments.insert(arguments.end(), program.begin(), program.end());
  become_python(options.contains("fit") ? "fit" : "run", "simulate.command", arguments);
}

}  // namespace caulk::cli
