#include "tools/diagnose/history/device_names.hpp"

#include <algorithm>
#include <map>
#include <string_view>
#include <utility>

namespace caulk::diagnose {
namespace {

// The folder that all the paths are in, with its last slash.
std::string_view common_folder(std::span<const trace::Trace* const> traces) {
  std::string_view common = traces.front()->path;
  for (const trace::Trace* const each : traces) {
    common = {common.begin(), std::ranges::mismatch(common, each->path).in1};
  }
  return common.substr(0, common.rfind('/') + 1);
}

}  // namespace

std::vector<ProcessName> process_names(std::span<const trace::Trace* const> traces) {
  const bool has_several_hosts = std::ranges::any_of(traces, [&](const trace::Trace* const each) {
    return each->process.host != traces.front()->process.host;
  });
  std::vector<ProcessName> names;
  std::map<std::pair<std::optional<std::size_t>, std::string>, std::size_t> namesakes;
  for (const trace::Trace* const each : traces) {
    ProcessName& name = names.emplace_back();
    if (each->process.ranks != 1) name.rank = each->process.rank;
    if (name.rank || has_several_hosts) name.host = each->process.host;
    ++namesakes[{name.rank, name.host}];
  }
  if (traces.size() == 1) return names;
  const std::size_t folder = common_folder(traces).size();
  for (std::size_t i = 0; i < traces.size(); ++i) {
    if (!names[i].rank || namesakes[{names[i].rank, names[i].host}] > 1)
      names[i].file = traces[i]->path.substr(folder);
  }
  return names;
}

}  // namespace caulk::diagnose
