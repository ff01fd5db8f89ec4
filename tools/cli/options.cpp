#include "tools/cli/options.hpp"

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

void add_json_flag(CLI::App& command, bool& wants_json) {
  command.add_flag("--json", wants_json, "Print one JSON object, with sizes in bytes");
}

}  // namespace caulk::cli
