#include "tools/diagnose/run.hpp"

#include <algorithm>

#include "tools/diagnose/loops.hpp"
#include "tools/trace/pytorch_sizes.hpp"

namespace caulk::diagnose {
namespace {

using trace::Op;

// True where either is unknown.
bool may_be_same_function(const Site& first, const Site& second) {
  return first.empty() || second.empty() ||
         (first[0].file == second[0].file && first[0].function == second[0].function);
}

// As cuDNN does with a smaller workspace, and programs do after emptying the cache.
bool was_retried(const std::vector<Op>& ops, std::size_t moment, const Sites& sites) {
  constexpr std::size_t kFarthest = 10'000;
  const Op& refused = ops[moment];
  for (std::size_t i = moment + 1; i < std::min(ops.size(), moment + kFarthest); ++i) {
    if (ops[i].kind != Action::kAllocate) continue;
    const bool is_repeat =
        pytorch_sizes::rounded(ops[i].size) == pytorch_sizes::rounded(refused.size) &&
        may_be_same_function(sites[ops[i].stack].site, sites[refused.stack].site);
    const bool has_let_go =
        std::any_of(&ops[moment], &ops[i], [](const Op& op) { return op.kind == Action::kFree; });
    const bool is_fallback =
        ops[i].stack == refused.stack && refused.stack != trace::StackId::kNone && !has_let_go;
    return is_repeat || is_fallback;
  }
  return false;
}

absl::flat_hash_map<std::size_t, std::size_t> largest_requests_of(const Run& run) {
  std::vector<std::size_t> by_stack(run.sites.size());
  if (run.failure != nullptr) by_stack[index_of(run.failure->stack)] = run.request();
  for (const Allocation& block : run.blocks) {
    std::size_t& largest = by_stack[index_of(block.stack)];
    largest = std::max(largest, block.size);
  }
  absl::flat_hash_map<std::size_t, std::size_t> by_signature;
  for (std::size_t i = 0; i < by_stack.size(); ++i) {
    if (by_stack[i] == 0) continue;
    std::size_t& largest = by_signature[run.sites[static_cast<trace::StackId>(i)].signature];
    largest = std::max(largest, by_stack[i]);
  }
  return by_signature;
}

}  // namespace

bool has_failed(const trace::DeviceTrace& device, const Sites& sites) {
  for (std::size_t moment = 0; moment < device.ops.size(); ++moment) {
    if (device.ops[moment].kind == Action::kOutOfMemory && !was_retried(device.ops, moment, sites))
      return true;
  }
  return false;
}

std::size_t Loop::step_of(std::size_t moment) const {
  const auto next = std::ranges::upper_bound(starts, moment);
  return next == starts.begin() ? 0 : static_cast<std::size_t>(next - starts.begin()) - 1;
}

Run::Run(const trace::Trace& whole_trace, const trace::DeviceTrace& device, const Sites& all_sites,
         Reach reach)
    : whole(whole_trace),
      trace(device),
      sites(all_sites),
      card(device.card),
      room(device.room_at_start) {
  const std::vector<Op>& ops = trace.ops;
  blocks.reserve(trace.blocks);
  live.reserve(ops.size() + 1);
  std::size_t reserved = 0;
  if (trace.layout) {
    for (const trace::Segment& segment : trace.layout->segments) reserved += segment.size;
  }
  peak_reserved = reserved;
  std::size_t current = 0;
  std::size_t latest_limit = kUnlimited;
  for (std::size_t moment = 0; moment < ops.size(); ++moment) {
    const Op& op = ops[moment];
    live.push_back(current);
    if (op.kind == Action::kAllocate) {
      blocks.push_back({moment, kNever, op.size, op.stack});
      current += op.size;
      peak_requested = std::max(peak_requested, current);
      if (op.block < trace.starting_blocks) begin = moment + 1;
    } else if (op.kind == Action::kFree) {
      blocks[op.block].died = moment;
      current -= blocks[op.block].size;
    } else if (op.kind == Action::kMemoryObtained) {
      reserved += op.size;
      if (reserved >= peak_reserved) fullest = moment;
      peak_reserved = std::max(peak_reserved, reserved);
    } else if (op.kind == Action::kMemoryReleased) {
      reserved -= std::min(reserved, op.size);
    } else if (op.kind == Action::kSetLimit) {
      latest_limit = op.size;
    } else if (op.kind == Action::kOutOfMemory && was_retried(ops, moment, sites)) {
      ++retried_refusals;
    } else if (op.kind == Action::kOutOfMemory && reach == Reach::kToTheFailure) {
      failure = &op;
      peak_requested = std::max(peak_requested, current + op.size);
      limit = latest_limit;
    }
  }
  live.push_back(current);

  end = ops.size();
  focus = static_cast<std::size_t>(std::ranges::max_element(live) - live.begin());
  if (failure != nullptr) {
    focus = end = static_cast<std::size_t>(failure - ops.data());
    if (trace.rooms[failure->refusal]) room = trace.rooms[failure->refusal];
  } else if (!has_history()) {
    focus = end;
  }
  fullest = std::max(fullest, begin);
  largest_requests = largest_requests_of(*this);
  loops = find_loops(*this);
}

std::span<const Allocation> Run::history() const {
  const auto last = std::ranges::lower_bound(blocks, end, {}, &Allocation::born);
  const auto count = static_cast<std::size_t>(last - blocks.begin());
  return std::span(blocks).first(count).subspan(std::min(count, trace.starting_blocks));
}

Role Run::role_of(const Allocation& block) const {
  return block.born < begin && block.stack == trace::StackId::kNone ? Role::kUnknown
                                                                    : sites[block.stack].role;
}

std::string Run::describe(const Allocation& block) const {
  if (block.born < begin && block.stack == trace::StackId::kNone && has_history())
    return "before the recording";
  return role_of(block) == Role::kUnknown ? "a place with no stack" : sites.describe(block.stack);
}

trace::StackId Run::failing_stack() const {
  const auto has_site = [&](trace::StackId stack) { return !sites[stack].site.empty(); };
  const std::span<const Allocation> earlier = history();
  const auto latest = std::find_if(earlier.rbegin(), earlier.rend(),
                                   [&](const Allocation& block) { return has_site(block.stack); });
  return has_site(failure->stack) || latest == earlier.rend() ? failure->stack : latest->stack;
}

std::string Run::describe_failure() const {
  const std::string place = sites.describe(failure->stack);
  const trace::StackId named = failing_stack();
  return named == failure->stack ? place : place + ", after " + sites.describe(named);
}

std::vector<const Loop*> Run::loops_of_inputs() const {
  std::vector<const Loop*> ordered;
  ordered.reserve(loops.size());
  for (const Loop& loop : loops) ordered.push_back(&loop);
  std::ranges::stable_sort(ordered, {}, [](const Loop* loop) {
    const std::size_t steps = loop->starts.size();
    return !loop->is_inferred ? 0 : steps >= kEnoughSteps ? steps : kNever - steps;
  });
  return ordered;
}

}  // namespace caulk::diagnose
