#include <algorithm>

#include "tools/diagnose/findings/findings.hpp"
#include "tools/diagnose/findings/growth.hpp"
#include "tools/trace/pytorch_sizes.hpp"

namespace caulk::diagnose {
namespace {

// A profiler trace rounds a number up to this.
constexpr std::size_t kLargestScalar = pytorch_sizes::kSmallestBlock;

struct Suspects {
  // The largest part that has a line of the user's, if any has.
  const GrowingStack* allocator = nullptr;
  // A number made last in the step, at a line of the user's: the tip of a graph.
  const GrowingStack* keeper = nullptr;
  bool is_graph = false;
};

Suspects find_suspects(const Run& run, const Growth& growth) {
  const auto facts = [&](const GrowingStack& each) -> const StackFacts& {
    return run.sites[each.latest->stack];
  };
  Suspects suspects;
  suspects.allocator = &*std::ranges::max_element(growth.stacks, {}, [&](const GrowingStack& each) {
    return std::pair(!facts(each).site.empty() && each.latest->size > kLargestScalar,
                     each.per_step);
  });
  std::size_t activations = 0;
  for (const GrowingStack& each : growth.stacks) {
    const bool is_scalar = each.latest->size <= kLargestScalar;
    if (is_scalar && !facts(each).site.empty()) suspects.keeper = &each;
    if (!is_scalar && facts(each).role == Role::kActivations) ++activations;
  }
  suspects.is_graph =
      !growth.is_one_tensor && activations + (suspects.keeper != nullptr ? 1 : 0) >= 2;
  if (!suspects.is_graph) suspects.keeper = nullptr;
  return suspects;
}

std::vector<Fact> parts_of(const Run& run, const Growth& growth, const Suspects& suspects) {
  constexpr std::size_t kMostParts = 5;
  std::vector<const GrowingStack*> parts;
  parts.reserve(growth.stacks.size());
  for (const GrowingStack& each : growth.stacks) parts.push_back(&each);
  std::ranges::stable_sort(parts, std::greater(), [&](const GrowingStack* each) {
    return std::pair(each == suspects.keeper, each->per_step);
  });
  std::vector<Fact> facts;
  for (const GrowingStack* const each : parts) {
    if (facts.size() == kMostParts) facts.push_back({"", 0, "from other lines"});
    if (facts.size() > kMostParts) {
      facts.back().bytes += each->per_step;
      continue;
    }
    const StackFacts& stack = run.sites[each->latest->stack];
    std::string remark = run.describe(*each->latest);
    if (each == suspects.keeper) remark += ": a number, probably what you keep";
    if (each != suspects.keeper && !stack.site.empty() && !stack.made_by.empty())
      remark += ", from " + stack.made_by;
    facts.push_back({facts.empty() ? "Each step leaves" : "", each->per_step, remark});
  }
  return facts;
}

std::string course_of(const Run& run, const Growth& growth) {
  const std::vector<std::size_t>& starts = growth.loop->starts;
  const std::size_t last = starts.size() - 1;
  const auto after = [&](std::size_t step) {
    return fmt::format("{} after step {}", Bytes{run.live[starts[step]]}, step);
  };
  return fmt::format(
      "In use: {}, {}, and {}. {} of those {} steps added to it, and {} has piled up.", after(1),
      after((last + 1) / 2), after(last), growth.steps_that_added, last, Bytes{growth.piled});
}

std::string time_left(const Run& run, const Growth& growth, Finding& finding) {
  if (const std::optional<std::size_t> room = run.room ? run.room : run.card) {
    const std::size_t steps = minus(*room, run.live[run.focus]) / growth.per_step;
    finding.figures.emplace_back("steps_left", steps);
    return fmt::format("Time left: at most {} more before {} is full.", counted(steps, "step"),
                       Bytes{*room});
  }
  return fmt::format(
      "Time left: each free GiB lasts about {:.{}f} steps. The card's size is not in this "
      "trace; add --capacity SIZE for a step count.",
      ratio(kGiB, growth.per_step), growth.per_step > kGiB / 10 ? 1 : 0);
}

void explain(const Run& run, const Growth& growth, const Suspects& suspects, Finding& finding) {
  const trace::StackId made = suspects.allocator->latest->stack;
  if (run.sites[made].site.empty() && suspects.keeper == nullptr) {
    finding.evidence.push_back(fmt::format("It comes from {}, so no line can be named.",
                                           run.describe(*suspects.allocator->latest)));
    finding.advice.emplace_back(
        "Look for a list, cache or hook that stores tensors and is never emptied.");
    return;
  }
  const std::string line = suspects.keeper != nullptr
                               ? run.sites.describe_call(suspects.keeper->latest->stack)
                               : run.sites.describe_call(made);
  std::string cause = "something keeps a tensor from each step, such as a list of outputs";
  std::string fix =
      "move it to the CPU (tensor.cpu(), or .item() for a number), or bound the container";
  if (growth.is_one_tensor) {
    cause = "a tensor is extended each step, as by torch.cat";
    fix = "collect the pieces on the CPU, and join them once at the end";
  } else if (suspects.is_graph) {
    cause = "a result is kept while it is still tied to its autograd graph, which holds the rest";
    fix =
        "store value.item() or value.detach(). If it needs no gradients, run it under "
        "torch.no_grad()";
  }
  finding.evidence.push_back(
      fmt::format("Look at {}. Likely cause: {}. The trace shows where memory was made, not which "
                  "variable holds it.",
                  line, cause));
  finding.advice.push_back(fmt::format("Where you keep what {} makes: {}.", line, fix));
}

}  // namespace

std::optional<Leak> find_leak(const Run& run) {
  const std::optional<Growth> growth = find_growth(run);
  if (!growth) return std::nullopt;
  const Suspects suspects = find_suspects(run, *growth);

  Finding finding{.kind = Cause::kLeak, .bytes = growth->piled};
  finding.site = finding.allocated_at = run.sites[suspects.allocator->latest->stack].site;
  if (suspects.keeper != nullptr)
    finding.site = finding.kept_at = run.sites[suspects.keeper->latest->stack].site;
  finding.headline =
      fmt::format("has a LEAK: it keeps {} more after every step.{}", Bytes{growth->per_step},
                  run.failure != nullptr ? "" : " It has not run out yet.");
  finding.figures = {{"bytes_per_step", growth->per_step}, {"steps", growth->loop->starts.size()}};
  finding.facts = parts_of(run, *growth, suspects);
  finding.evidence = {course_of(run, *growth)};
  explain(run, *growth, suspects, finding);
  if (run.failure == nullptr) finding.evidence.push_back(time_left(run, *growth, finding));
  finding.advice.emplace_back(
      "No allocator setting or empty_cache() stops this: the memory is still in use.");
  finding.advice.emplace_back(
      "To check the fix, record again and run: caulk diagnose NEW_TRACE --fail-on leak");

  Leak leak{std::move(finding), std::vector<bool>(run.sites.size()),
            growth->loop->starts[growth->first_step]};
  for (const GrowingStack& each : growth->stacks)
    leak.is_leaking[index_of(each.latest->stack)] = true;
  return leak;
}

}  // namespace caulk::diagnose
