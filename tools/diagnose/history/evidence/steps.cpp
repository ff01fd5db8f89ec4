#include "tools/diagnose/history/evidence/steps.hpp"

#include <re2/re2.h>

#include <algorithm>
#include <map>

#include "absl/container/flat_hash_map.h"
#include "tools/diagnose/history/evidence/run.hpp"
#include "tools/diagnose/history/thresholds.hpp"
#include "tools/diagnose/moment/arithmetic.hpp"

namespace caulk::diagnose {
namespace {

using Moments = std::vector<std::size_t>;

// The program's own work, as opposed to what follows from it.
bool leads(Role role) {
  return role == Role::kActivations || role == Role::kOther || role == Role::kUnknown;
}

Moments marks_matching(const Run& run, const RE2& pattern) {
  // Several scopes may match, and only one of them is the loop.
  std::map<std::string, Moments> by_name;
  absl::flat_hash_map<trace::TextId, Moments*> by_id;
  for (std::size_t moment = 0; moment < run.end; ++moment) {
    const trace::Op& op = run.trace.ops[moment];
    if (op.kind != Action::kMark) continue;
    const auto [entry, is_new] = by_id.try_emplace(op.name, nullptr);
    if (is_new) {
      std::string name(run.whole.stacks.texts[op.name]);
      std::erase_if(name, [](char c) { return c >= '0' && c <= '9'; });
      if (RE2::PartialMatch(name, pattern)) entry->second = &by_name[name];
    }
    if (entry->second != nullptr) entry->second->push_back(moment);
  }
  const auto most =
      std::ranges::max_element(by_name, {}, [](const auto& each) { return each.second.size(); });
  return most == by_name.end() ? Moments() : most->second;
}

Moments stretches_of(const Run& run, Role role) {
  Moments starts;
  bool is_inside = false;
  for (const Allocation& block : run.history()) {
    const Role own = run.role_of(block);
    if (own == role && !is_inside) starts.push_back(block.born);
    is_inside = own == role || (is_inside && !leads(own));
  }
  return starts;
}

// A backward pass or an optimizer ends a step. The next begins with the program's next request.
Loop ended_by(const Run& run, const Moments& endings) {
  Loop loop{.starts = {}, .is_training = true};
  if (endings.empty()) return loop;
  auto next = endings.begin();
  bool is_due = true;
  for (const Allocation& block : run.history()) {
    for (; next != endings.end() && *next <= block.born; ++next) is_due = true;
    if (is_due && leads(run.role_of(block))) {
      loop.starts.push_back(block.born);
      is_due = false;
    }
  }
  return loop;
}

// Where each line takes over from another. With no stacks, a size stands in for a line.
std::vector<Moments> turns_of_lines(const Run& run) {
  absl::flat_hash_map<std::size_t, std::size_t> indices;
  std::vector<Moments> turns;
  std::size_t previous = kNever;
  for (const Allocation& block : run.history()) {
    if (!leads(run.role_of(block))) continue;
    const std::size_t line = run.sites.has_python() ? run.sites[block.stack].call : block.size;
    if (std::exchange(previous, line) == line) continue;
    const auto [entry, is_new] = indices.try_emplace(line, turns.size());
    if (is_new) turns.emplace_back();
    turns[entry->second].push_back(block.born);
  }
  return turns;
}

// Separate calls of a model pass through several of its lines. Its layers are called from one.
bool stays_in_one_model_line(const Run& run, const Moments& starts, const StackFacts& opening) {
  return opening.model_line && std::ranges::all_of(run.history(), [&](const Allocation& block) {
           return block.born < starts.front() || block.born >= starts.back() ||
                  run.sites[block.stack].model_line == opening.model_line;
         });
}

// A loop of one line has no turns. Its steps begin where the line's first stack recurs, unless that
// could be a layer.
Moments calls_of_busiest_line(const Run& run) {
  std::vector<std::size_t> per_stack(run.sites.size());
  std::map<std::uint32_t, std::size_t> per_line;
  for (const Allocation& block : run.history())
    per_stack[index_of(block.stack)] += leads(run.role_of(block)) ? 1 : 0;
  const auto line_of = [&](std::size_t stack) {
    return run.sites[static_cast<trace::StackId>(stack)].call;
  };
  for (std::size_t i = 0; i < per_stack.size(); ++i) per_line[line_of(i)] += per_stack[i];
  const std::uint32_t line =
      std::ranges::max_element(per_line, {}, [](const auto& each) { return each.second; })->first;

  std::size_t most = 0;
  bool calls_module = false;
  for (std::size_t i = 0; i < per_stack.size(); ++i) {
    if (line_of(i) != line || per_stack[i] == 0) continue;
    most = std::max(most, per_stack[i]);
    calls_module |= run.sites[static_cast<trace::StackId>(i)].role == Role::kActivations;
  }
  const std::span<const Allocation> history = run.history();
  const auto first = std::ranges::find_if(history, [&](const Allocation& block) {
    return run.sites[block.stack].call == line && leads(run.role_of(block));
  });
  if (first == history.end()) return {};
  const StackFacts& opening = run.sites[first->stack];
  // What the line makes around a model's call shares one stack, however many tensors that is.
  const bool surrounds_model = calls_module && opening.role != Role::kActivations;
  Moments starts;
  bool is_due = true;
  for (const Allocation& block : history) {
    if (block.stack == first->stack && std::exchange(is_due, !surrounds_model))
      starts.push_back(block.born);
    is_due |= run.role_of(block) == Role::kActivations;
  }
  if (!calls_module || surrounds_model || starts.size() > thresholds::kDeepestModel) return starts;
  // What opens each call of a model is rarer than what its layers make.
  const bool opens_each_call =
      starts.size() < most && !stays_in_one_model_line(run, starts, opening);
  return opens_each_call ? starts : Moments();
}

bool is_main_loop(const Run& run, const Moments& starts) {
  if (starts.size() < thresholds::kFewestSteps) return false;
  const std::size_t span = starts.back() - starts.front();
  const std::size_t period = span / (starts.size() - 1);
  // Unrelated requests share a size, so those must at least be evenly spaced.
  const auto is_long_gap = [&](std::size_t a, std::size_t b) {
    return b - a > thresholds::kLongGapFactor * period;
  };
  if (!run.sites.has_python() && std::ranges::adjacent_find(starts, is_long_gap) != starts.end())
    return false;
  const bool has_failed_in_it = run.failure != nullptr && run.sites.has_python() &&
                                run.end - starts.back() <= thresholds::kSilentGaps * period;
  return has_failed_in_it || ratio(span + period, run.end - run.begin) >= thresholds::kMainLoop;
}

}  // namespace

std::size_t Loop::step_of(std::size_t moment) const {
  const auto next = std::ranges::upper_bound(starts, moment);
  return next == starts.begin() ? 0 : static_cast<std::size_t>(next - starts.begin()) - 1;
}

std::vector<Loop> find_loops(const Run& run) {
  static const RE2 profiler("^ProfilerStep#");
  static const RE2 optimizer(R"(^Optimizer\.step#)");
  static const RE2 named(
      R"((?i)^[^a-z]*(train(ing)?[ _]?)?(step|iter|iteration|batch)[^a-z]*$|^enumerate\(DataLoader)");
  if (run.history().empty()) return {};

  std::vector<Loop> loops;
  const auto offer = [&](Loop loop) {
    if (loop.starts.size() >= 2) loops.push_back(std::move(loop));
  };
  const Moments optimizer_steps = marks_matching(run, optimizer);
  offer({marks_matching(run, profiler), !optimizer_steps.empty()});
  offer(ended_by(run,
                 optimizer_steps.empty() ? stretches_of(run, Role::kOptimizer) : optimizer_steps));
  offer({marks_matching(run, named), false});
  offer(ended_by(run, stretches_of(run, Role::kGradients)));

  std::vector<Moments> levels = turns_of_lines(run);
  std::erase_if(levels, [&](const Moments& starts) { return !is_main_loop(run, starts); });
  std::ranges::stable_sort(levels, std::greater(), &Moments::size);
  Moments calls = run.sites.has_python() ? calls_of_busiest_line(run) : Moments();
  if (is_main_loop(run, calls) &&
      (levels.empty() || calls.size() > thresholds::kMostTensorsPerLine * levels.front().size())) {
    levels.insert(levels.begin(), std::move(calls));
  }
  // The lines of one loop recur about equally often, and the first of them starts it.
  std::size_t finer = kNever;
  for (Moments& starts : levels) {
    if (starts.size() > finer - share_of(finer, thresholds::kSameLoop)) continue;
    finer = starts.size();
    offer({.starts = std::move(starts), .is_inferred = true});
  }
  return loops;
}

}  // namespace caulk::diagnose
