#include <fmt/ranges.h>

#include <algorithm>

#include "tools/diagnose/findings/findings.hpp"

namespace caulk::diagnose {
namespace {

using trace::Op;

// The stacks of at least half of the steps other than `odd`. Another phase has other stacks.
std::vector<bool> usual_stacks(const Run& run, const Loop& loop, std::size_t odd) {
  std::vector<std::size_t> steps(run.sites.size());
  std::vector<std::size_t> latest(run.sites.size(), kNever);
  std::size_t step = 0;
  for (const Allocation& block : run.history()) {
    while (step + 1 < loop.starts.size() && block.born >= loop.starts[step + 1]) ++step;
    if (step == odd || block.born < loop.starts.front()) continue;
    if (std::exchange(latest[index_of(block.stack)], step) != step) ++steps[index_of(block.stack)];
  }
  std::vector<bool> is_usual(steps.size());
  for (std::size_t i = 0; i < steps.size(); ++i)
    is_usual[i] = 2 * steps[i] >= loop.starts.size() - 1;
  return is_usual;
}

// For each step, the most that its own blocks of those stacks came to at once.
std::vector<std::size_t> demands_of(const Run& run, const Loop& loop,
                                    const std::vector<bool>& is_usual) {
  std::vector<std::size_t> demands(loop.starts.size());
  const std::size_t end = run.end + (run.failure != nullptr ? 1 : 0);
  for (std::size_t step = 0; step < demands.size(); ++step) {
    std::size_t held = 0;
    const std::size_t start = loop.starts[step];
    for (std::size_t moment = start;
         moment < (step + 1 < demands.size() ? loop.starts[step + 1] : end); ++moment) {
      const Op& op = run.trace.ops[moment];
      if ((op.kind == Action::kAllocate || &op == run.failure) && is_usual[index_of(op.stack)]) {
        demands[step] = std::max(demands[step], held += op.size);
      } else if (op.kind == Action::kFree) {
        const Allocation& block = run.blocks[op.block];
        if (block.born >= start && is_usual[index_of(block.stack)]) held -= block.size;
      }
    }
  }
  return demands;
}

// The request that failed, or else the largest block at the peak that was made since `from`.
std::optional<Allocation> culprit_of(const Run& run, std::size_t from) {
  if (run.failure != nullptr) return Allocation{run.end, kNever, run.request(), run.failure->stack};
  std::optional<Allocation> largest;
  const auto rank = [&](const Allocation& block) {
    return std::pair(!run.sites[block.stack].site.empty(), block.size);
  };
  for (const Allocation& block : run.history()) {
    if (block.born >= from && block.is_live_at(run.focus) &&
        (!largest || rank(block) > rank(*largest)))
      largest = block;
  }
  return largest;
}

std::string describe(const Run& run, const Allocation& culprit) {
  return run.failure != nullptr ? run.describe_failure() : run.describe(culprit);
}

Finding finding_for(const Run& run, const Allocation& culprit, std::size_t excess) {
  Finding finding{.kind = Cause::kSpike, .bytes = excess};
  finding.site = finding.allocated_at =
      run.sites[run.failure != nullptr ? run.failing_stack() : culprit.stack].site;
  return finding;
}

std::optional<Finding> among_steps(const Run& run, const Loop& loop) {
  const bool has_failed = run.failure != nullptr;
  const std::size_t odd = loop.step_of(has_failed ? run.focus : run.focus - 1);
  // Without a failure, a first step that tunes its kernels is no news, and a few prove little.
  if (odd == 0 || (!has_failed && loop.starts.size() < kEnoughSteps)) return std::nullopt;
  std::vector<std::size_t> others = demands_of(run, loop, usual_stacks(run, loop, odd));
  const std::size_t demand = others[odd];
  others.erase(others.begin() + static_cast<std::ptrdiff_t>(odd));
  std::ranges::sort(others);
  const std::size_t high = others[others.size() * 9 / 10];
  const bool stands_out = has_failed
                              ? ratio(demand, high) >= 1.5 && ratio(demand, others.back()) >= 1.1
                              : ratio(demand, others.back()) >= 2;
  const std::optional<Allocation> culprit = culprit_of(run, loop.starts[odd]);
  if (!stands_out || !culprit || high == 0 || 10 * (demand - high) < run.live[run.focus])
    return std::nullopt;

  std::size_t usual_size = 0;
  for (const Allocation& block : run.history()) {
    if (block.stack == culprit->stack && loop.step_of(block.born) != odd)
      usual_size = std::max(usual_size, block.size);
  }
  const std::size_t typical = others[others.size() / 2];
  Finding finding = finding_for(run, *culprit, demand - high);
  finding.headline =
      fmt::format("has a SPIKE: step {} needs {}{:.1f} times the memory of a usual step.", odd + 1,
                  has_failed ? "at least " : "", ratio(demand, typical));
  finding.figures = {{"step", odd + 1}, {"usual_bytes", typical}};
  finding.facts = {
      {"This step", demand, "beyond what was in use when it began"},
      {"A usual step", typical,
       fmt::format("the largest of the {} others took {}", others.size(), Bytes{others.back()})}};
  finding.evidence = {fmt::format(
      "Look at {}. It asked for {} in this step{}.", describe(run, *culprit), Bytes{culprit->size},
      usual_size > 0 ? fmt::format(", and at most {} in any other", Bytes{usual_size}) : "")};
  const auto opening =
      std::ranges::lower_bound(run.blocks, loop.starts[odd], {}, &Allocation::born);
  const bool has_line = opening != run.blocks.end() && !run.sites[opening->stack].site.empty();
  finding.advice = {fmt::format(
      "Find the input of step {}, counting from 1 at the start of the recording{}. Cap or split "
      "long "
      "inputs, or form batches by total size and not by count.",
      odd + 1, has_line ? "; a step opens at " + run.sites.describe_call(opening->stack) : "")};
  return finding;
}

std::size_t largest_like(const Run& run, std::size_t signature) {
  const auto largest = run.largest_requests.find(signature);
  return largest != run.largest_requests.end() ? largest->second : 0;
}

std::optional<Finding> among_peers(const Run& run, std::span<const Peer> peers) {
  constexpr std::size_t kMostNamed = 4;
  const std::optional<Allocation> culprit = culprit_of(run, 0);
  if (!culprit || run.sites[culprit->stack].signature == 0) return std::nullopt;
  std::vector<std::size_t> sizes;
  std::vector<std::string> named;
  for (const Peer& peer : peers) {
    const std::size_t size =
        peer.run == &run ? 0 : largest_like(*peer.run, run.sites[culprit->stack].signature);
    if (size == 0) continue;
    sizes.push_back(size);
    if (named.size() < kMostNamed) named.push_back(fmt::format("{} on {}", Bytes{size}, peer.name));
  }
  if (sizes.empty()) return std::nullopt;
  std::ranges::sort(sizes);
  const std::size_t usual = sizes[sizes.size() / 2];
  if (culprit->size < 2 * usual || 20 * (culprit->size - usual) < run.live[run.focus])
    return std::nullopt;

  Finding finding = finding_for(run, *culprit, culprit->size - usual);
  finding.headline = fmt::format(
      "has a SPIKE: the same line needs {:.1f} times as much here as on the other GPUs.",
      ratio(culprit->size, usual));
  finding.figures = {{"usual_bytes", usual}};
  finding.evidence = {fmt::format("Look at {}. It asked for {} here, and at most {}.",
                                  describe(run, *culprit), Bytes{culprit->size},
                                  fmt::join(named, ", "))};
  finding.advice = {
      "This GPU was given a far larger share of the input. Cap or split the largest samples, or "
      "share out each batch by total size and not by count."};
  return finding;
}

}  // namespace

std::optional<Finding> find_spike(const Run& run, std::span<const Peer> peers) {
  if (!run.has_history()) return std::nullopt;
  for (const Loop* const loop : run.loops_of_inputs()) {
    if (std::optional<Finding> finding = among_steps(run, *loop)) return finding;
    // Within an ordinary step, some parts are always larger than others.
    if (loop->is_training || loop->starts.size() >= kEnoughSteps) break;
  }
  return among_peers(run, peers);
}

}  // namespace caulk::diagnose
