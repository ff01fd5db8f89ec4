#include "tools/cli/options.hpp"

#include "absl/strings/numbers.h"
#include "caulk/sizes.hpp"
#include "tools/trace/reject.hpp"

namespace caulk::cli {

CLI::Option* add_size_option(CLI::App& command, const std::string& name,
                             std::optional<std::size_t>& size, const std::string& help) {
  const auto parse = [name, &size](const std::string& text) {
    try {
      size = text == "unlimited" ? kUnlimited : parse_size(text);
      if (size < 2 * kMiB) reject("it must be at least 2MiB (a bare number is bytes)");
    } catch (const Error& error) {
      reject("{}: {}", name, error.what());
    }
  };
  return command.add_option_function<std::string>(name, parse, help)->type_name("SIZE");
}

void add_device_option(CLI::App& command, std::optional<int>& device) {
  command
      .add_option_function<int>(
          "--device", [&device](int number) { device = number; },
          "One GPU of the trace (default: each)")
      ->type_name("N");
}

void add_run_option(CLI::App& command, trace::RunNumber& run) {
  const auto parse = [&run](const std::string& text) {
    std::uint32_t number = 0;
    if (text != "all" && (!absl::SimpleAtoi(text, &number) || number == 0))
      reject("--run: {} is neither all nor a number from 1", excerpt(text));
    run = text == "all" ? trace::RunNumber::kAll : trace::RunNumber{number};
  };
  command
      .add_option_function<std::string>(
          "--run", parse, "One of a folder's runs, where 1 is the oldest (default: the latest)")
      ->type_name("N|all");
}

void add_json_flag(CLI::App& command, bool& wants_json) {
  command.add_flag("--json", wants_json, "Print one JSON object, with sizes in bytes");
}

}  // namespace caulk::cli
