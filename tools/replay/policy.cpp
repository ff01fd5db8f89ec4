#include "tools/replay/policy.hpp"

#include "tools/replay/caulk_policy.hpp"
#include "tools/replay/pytorch/pytorch_policy.hpp"
#include "tools/trace/reject.hpp"

namespace caulk::replay {

PolicySpec parse_policy(const std::string& name) {
  const PolicyName parts(name);
  try {
    if (parts.family == "caulk") return {name, caulk_policy(Options::parse(parts.settings))};
    if (parts.family == "pytorch") {
      return {name, pytorch::pytorch_policy(pytorch::Settings::parse(parts.settings))};
    }
  } catch (const Error& error) {
    reject("policy {}: {}", name, error.what());
  }
  reject("there is no policy {}; use caulk[:OPTIONS] or pytorch[:SETTINGS]", excerpt(name));
}

std::vector<std::string> default_comparison() {
  return {"pytorch",
          "pytorch:max_split_size_mb:128",
          "pytorch:roundup_power2_divisions:4",
          "pytorch:expandable_segments:True",
          "caulk:backing=segments,max_split_size=128MiB",
          "caulk:max_slack=1%",
          "caulk"};
}

}  // namespace caulk::replay
