#include "tools/diagnose/history/baseline.hpp"

#include <algorithm>
#include <map>

namespace caulk::diagnose {
namespace {

Place without_numbers(Place place) {
  place.line.number = place.maker.line = 0;
  if (place.called_from) place.called_from->number = 0;
  return place;
}

std::size_t line_of(const Holding* holding) { return holding->place.line.number; }

// Pairs the sites of two runs, also where their lines have moved.
std::vector<Difference> changes_between(const std::vector<Holding>& before,
                                        const std::vector<Holding>& after) {
  using Lines = std::vector<const Holding*>;
  std::map<Place, std::pair<Lines, Lines>> functions;
  for (const Holding& each : before) functions[without_numbers(each.place)].first.push_back(&each);
  for (const Holding& each : after) functions[without_numbers(each.place)].second.push_back(&each);

  std::map<Place, Difference> by_place;
  const auto change_for = [&](const Holding* holding) -> Difference& {
    return by_place.try_emplace(holding->place, Difference{holding->place, holding->site})
        .first->second;
  };
  for (auto& [function, sides] : functions) {
    auto& [old_lines, new_lines] = sides;
    std::ranges::stable_sort(old_lines, {}, line_of);
    std::ranges::stable_sort(new_lines, {}, line_of);
    // As many lines as before, in the same function, are taken to be the same ones.
    const Lines& names = old_lines.size() == new_lines.size() ? new_lines : old_lines;
    for (std::size_t i = 0; i < old_lines.size(); ++i)
      change_for(names[i]).before += old_lines[i]->bytes;
    for (const Holding* const each : new_lines) change_for(each).after += each->bytes;
  }
  std::vector<Difference> changes;
  for (auto& [place, change] : by_place) {
    if (change.before != change.after) changes.push_back(change);
  }
  std::ranges::stable_sort(changes, std::greater(), [](const Difference& each) {
    return std::max(each.before, each.after) - std::min(each.before, each.after);
  });
  return changes;
}

}  // namespace

Comparison compare(const Diagnosis& before, const Diagnosis& after) {
  const DeviceDiagnosis& now = after.devices[after.lead];
  const auto same = std::ranges::find(before.devices, now.name, &DeviceDiagnosis::name);
  const DeviceDiagnosis& then = same != before.devices.end() ? *same : before.devices[before.lead];
  return {then.trace, then.verdict(), then.peak_requested, now.peak_requested,
          changes_between(then.places, now.places)};
}

}  // namespace caulk::diagnose
