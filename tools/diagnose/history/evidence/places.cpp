#include "tools/diagnose/history/evidence/places.hpp"

namespace caulk::diagnose {
namespace {

Line line_of(const trace::Frame& frame) {
  // Python's own names, such as <module> and <listcomp>, tell a reader nothing.
  return {base_name(frame.file), frame.function.starts_with('<') ? "" : frame.function, frame.line};
}

Place locate(const StackFacts& facts) {
  const Site site = facts.site;
  if (site.empty()) {
    if (facts.role == Role::kGradients) return {.kind = Place::Kind::kBackwardPass};
    if (facts.role == Role::kUnknown) return {};
    return {.kind = Place::Kind::kLibrary, .maker = facts.maker};
  }
  Place place = place_of(site.front());
  const std::size_t caller = facts.caller.value_or(1);
  if (caller == 0 || caller >= site.size()) return place;
  const bool only_starts_the_program =
      !facts.caller && caller + 1 == site.size() && site[caller].function == "<module>";
  if (!only_starts_the_program)
    place.called_from = Line{.file = base_name(site[caller].file), .number = site[caller].line};
  return place;
}

}  // namespace

Place place_of(const trace::Frame& frame) {
  return {.kind = Place::Kind::kUsersLine, .line = line_of(frame)};
}

Place place_of(const Run& run, trace::StackId stack) {
  Place place = locate(run.sites[stack]);
  place.label = run.whole.stacks.label_of(stack);
  return place;
}

Place place_of(const Run& run, const Allocation& block) {
  if (block.born < run.begin && block.stack == trace::StackId::kNone && run.has_history())
    return {.kind = Place::Kind::kBeforeTheRecording};
  return run.role_of(block) == Role::kUnknown ? Place{} : place_of(run, block.stack);
}

Place place_of_call(const Run& run, trace::StackId stack) {
  const StackFacts& facts = run.sites[stack];
  return facts.caller ? place_of(facts.site[*facts.caller]) : place_of(run, stack);
}

}  // namespace caulk::diagnose
