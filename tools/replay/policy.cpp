#include "tools/replay/policy.hpp"

#include <fmt/ranges.h>

#include <array>

#include "tools/trace/printable.hpp"
#include "tools/trace/reject.hpp"

namespace caulk::replay {
namespace {

struct Family {
  std::string_view name;
  PolicyFactory (*read)(std::string_view settings);
};

constexpr std::array kFamilies = {
#define CAULK_POLICY(name, function) Family{name, function},
#include "tools/replay/policies/list.inc"
#undef CAULK_POLICY
};

}  // namespace

std::vector<std::string> policy_families() {
  std::vector<std::string> names;
  names.reserve(kFamilies.size());
  for (const Family& family : kFamilies) names.emplace_back(family.name);
  return names;
}

PolicySpec parse_policy(const std::string& name) {
  const PolicyName parts(name);
  for (const Family& family : kFamilies) {
    try {
      if (family.name == parts.family) return {name, family.read(parts.settings)};
    } catch (const Error& error) {
      reject("policy {}: {}", printable(name), error.what());
    }
  }
  reject("there is no policy {}; use {}, each with :SETTINGS or without", excerpt(name),
         fmt::join(policy_families(), ", "));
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
