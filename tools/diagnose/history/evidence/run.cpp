#include "tools/diagnose/history/evidence/run.hpp"

#include <algorithm>

#include "tools/diagnose/history/thresholds.hpp"

namespace caulk::diagnose {
namespace {

std::size_t limit_at_failure(const Run& run) {
  for (std::size_t moment = run.end; moment-- > 0;) {
    if (run.trace.ops[moment].kind == Action::kSetLimit) return run.trace.ops[moment].size;
  }
  return run.card ? run.allocator.limit(*run.card) : kUnlimited;
}

}  // namespace

Run::Run(const trace::Trace& whole_trace, const trace::DeviceTrace& device, const Sites& all_sites,
         Reach reach)
    : Lifetimes(device),
      whole(whole_trace),
      trace(device),
      sites(all_sites),
      allocator(device.recorded_policy),
      refusals(device, all_sites),
      end(device.ops.size()),
      card(device.card),
      room(device.room_at_start) {
  focus = static_cast<std::size_t>(std::ranges::max_element(live) - live.begin());
  peak_requested = live[focus];
  if (reach == Reach::kToTheFailure && !refusals.failures.empty()) {
    for (const std::size_t moment : refusals.failures)
      peak_requested = std::max(peak_requested, live[moment] + trace.ops[moment].size);
    focus = end = refusals.failures.back();
    failure = &trace.ops[end];
    if (trace.rooms[failure->refusal]) room = trace.rooms[failure->refusal];
    limit = limit_at_failure(*this);
  } else if (!has_history()) {
    focus = end;
  }
  loops = find_loops(*this);
}

std::span<const Allocation> Run::history() const {
  const auto last = std::ranges::lower_bound(blocks, end, {}, &Allocation::born);
  const auto count = static_cast<std::size_t>(last - blocks.begin());
  return std::span(blocks).first(count).subspan(std::min(count, trace.starting_blocks));
}

bool Run::rises_through(std::span<const std::size_t> moments) const {
  const auto stalls = [&](std::size_t a, std::size_t b) { return live[a] >= live[b]; };
  return std::ranges::adjacent_find(moments, stalls) == moments.end();
}

Role Run::role_of(const Allocation& block) const {
  return block.born < begin && block.stack == trace::StackId::kNone ? Role::kUnknown
                                                                    : sites[block.stack].role;
}

trace::StackId Run::failing_stack() const {
  const auto has_site = [&](trace::StackId stack) { return !sites[stack].site.empty(); };
  if (has_site(failure->stack)) return failure->stack;
  const std::span<const Allocation> earlier = history();
  const auto latest = std::find_if(earlier.rbegin(), earlier.rend(),
                                   [&](const Allocation& block) { return has_site(block.stack); });
  return latest == earlier.rend() ? failure->stack : latest->stack;
}

std::vector<const Loop*> Run::loops_of_inputs() const {
  std::vector<const Loop*> ordered;
  ordered.reserve(loops.size());
  for (const Loop& loop : loops) ordered.push_back(&loop);
  std::ranges::stable_sort(ordered, {}, [](const Loop* loop) {
    const std::size_t steps = loop->starts.size();
    return !loop->is_inferred ? 0 : steps >= thresholds::kEnoughSteps ? steps : kNever - steps;
  });
  return ordered;
}

}  // namespace caulk::diagnose
