#include "tools/diagnose/platform.hpp"

#include <fmt/format.h>
#include <re2/re2.h>

#include "tools/replay/policy.hpp"

namespace caulk::diagnose {

std::optional<int> Platform::minor_in(std::string_view version) {
  static const RE2 numbers(R"(^(\d)\.(\d{1,3}))");
  int major = 0;
  int minor = 0;
  if (!RE2::PartialMatch(std::string(version), numbers, &major, &minor) || major > 2)
    return std::nullopt;
  return major == 2 ? minor : -1;
}

std::string Platform::how_to_use(const std::string& policy) const {
  const replay::PolicyName name(policy);
  if (name.family == "caulk") {
    const std::string options =
        name.settings.empty() ? "" : fmt::format("CAULK_CONF={} ", name.settings);
    if (!is_notebook)
      return fmt::format("Run your program under Caulk:\n  {}caulk run -- python YOUR_SCRIPT.py",
                         options);
    return fmt::format(
        "Restart the kernel, and make this the first cell:\n{}  import caulk; caulk.install()",
        options.empty() ? "" : "  %env " + options + "\n");
  }
  // Every version reads this name, and prefers it to PYTORCH_ALLOC_CONF.
  constexpr std::string_view kName = "PYTORCH_CUDA_ALLOC_CONF";
  if (name.settings.empty()) return fmt::format("Start your program without {}.", kName);
  if (is_notebook) {
    return fmt::format("Restart the kernel, and run this before you import torch:\n  %env {}={}",
                       kName, name.settings);
  }
  if (is_windows) {
    return fmt::format(
        "Before you start your program, type this in PowerShell:\n  $env:{0}=\"{1}\"\n"
        "or this in cmd or its .bat file:\n  set {0}={1}",
        kName, name.settings);
  }
  return fmt::format("Start your program with\n  {}={}", kName, name.settings);
}

std::string Platform::how_to_record() const {
  if (runs_caulk() && !is_notebook) {
    return "record a run, with no change to your script:\n"
           "  caulk run --allocator pytorch --dump-at-exit -- python YOUR_SCRIPT.py";
  }
  if (torch_minor.value_or(1) < 1)
    return "record a run, which needs PyTorch 2.1 or newer; caulk run needs 2.8.";
  return "record a run, and give the file to caulk diagnose:\n"
         "  torch.cuda.memory._record_memory_history(max_entries=200000)  # first\n"
         "  torch.cuda.memory._dump_snapshot(\"run.pickle\")  # at the end, or on the error";
}

}  // namespace caulk::diagnose
