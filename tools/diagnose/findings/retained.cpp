#include <re2/re2.h>

#include <algorithm>
#include <map>
#include <set>

#include "tools/diagnose/findings/findings.hpp"

namespace caulk::diagnose {
namespace {

// The activations that one line of the program holds at the focus.
struct Held {
  std::vector<const Allocation*> blocks;
  std::size_t bytes = 0;
};

// A backward pass frees as it allocates.
bool dies_in_backward(const Run& run, const Allocation& block) {
  if (block.died == kNever) return false;
  const auto next = std::ranges::lower_bound(run.blocks, block.died, {}, &Allocation::born);
  return next != run.blocks.begin() && run.role_of(*std::prev(next)) == Role::kGradients;
}

// Autograd keeps a good share of all that a module makes. Without it, only outputs and caches
// outlast the call, and only a few temporaries are live within it.
bool looks_saved(const Run& run, const Held& held, std::uint32_t line) {
  constexpr std::size_t kFewestAfterCall = 4;
  constexpr std::size_t kFewestWithinCall = 16;
  const auto is_own = [&](const Allocation& block) { return run.sites[block.stack].call == line; };
  const auto is_made = [&](const Allocation& block) {
    return is_own(block) && run.role_of(block) == Role::kActivations;
  };
  const Allocation* const end = run.history().data() + run.history().size();
  const Allocation* const after_call = std::find_if_not(held.blocks.back(), end, is_own);
  const auto is_share = [&](const std::vector<const Allocation*>& kept, const Allocation* until) {
    std::set<trace::StackId> stacks;
    for (const Allocation* const block : kept) stacks.insert(block->stack);
    const auto made = static_cast<std::size_t>(std::count_if(held.blocks.front(), until, is_made));
    // Keys and values are two stacks as well, but a smaller share.
    return stacks.size() >= 2 && ratio(kept.size(), made) >= (stacks.size() > 2 ? 0.25 : 0.4);
  };
  if (held.blocks.size() >= kFewestWithinCall) return is_share(held.blocks, held.blocks.back() + 1);
  std::vector<const Allocation*> outlasting = held.blocks;
  std::erase_if(outlasting, [&](const Allocation* block) {
    return after_call == end || block->died < after_call->born;
  });
  return outlasting.size() >= kFewestAfterCall && is_share(outlasting, after_call);
}

// For blocks that the trace does not see to their end: whether this line's work is not training.
bool is_evaluation(const Run& run, const Held& held, std::uint32_t line) {
  static const RE2 name(
      "(?i)(^|_)(val|valid|validate|validation|eval|evaluate|evaluation|predict|infer|"
      "inference)(_|$)");
  bool has_trained = false;
  for (const Allocation& block : run.history()) {
    if (run.role_of(block) != Role::kActivations || !dies_in_backward(run, block)) continue;
    if (run.sites[block.stack].call == line) return false;
    has_trained = true;
  }
  // Further out, such a name may be a test runner's.
  const StackFacts& facts = run.sites[held.blocks.front()->stack];
  const std::span<const trace::Frame> callers =
      std::span(facts.site).subspan(facts.caller.value_or(0));
  const auto says_so = [](const trace::Frame& frame) {
    return RE2::PartialMatch(std::string(frame.function), name);
  };
  return has_trained ||
         std::ranges::any_of(callers.first(std::min<std::size_t>(callers.size(), 2)), says_so);
}

std::optional<Finding> examine(const Run& run, const Held& held, std::uint32_t line) {
  if (5 * held.bytes < run.live[run.focus] || !looks_saved(run, held, line)) return std::nullopt;
  std::size_t used = 0;
  std::size_t dropped = 0;
  for (const Allocation* const block : held.blocks) {
    // An exception frees everything, which says nothing.
    if (block->died < run.end) (dies_in_backward(run, *block) ? used : dropped) += block->size;
  }
  const bool is_seen_through = 2 * (used + dropped) >= held.bytes;
  if (is_seen_through ? 10 * used >= held.bytes : !is_evaluation(run, held, line))
    return std::nullopt;

  const Allocation& largest = **std::ranges::max_element(held.blocks, {}, &Allocation::size);
  const StackFacts& facts = run.sites[largest.stack];
  const std::string place = run.sites.describe_call(largest.stack);
  Finding finding{.kind = Cause::kRetained,
                  .bytes = held.bytes,
                  .site = facts.site,
                  .allocated_at = facts.site};
  finding.kept_at.assign(facts.site.begin() + static_cast<std::ptrdiff_t>(facts.caller.value_or(0)),
                         facts.site.end());
  finding.site = finding.kept_at;
  finding.headline =
      fmt::format("holds RETAINED activations: {} that no backward pass uses.", Bytes{held.bytes});
  finding.facts = {{"Activations held", held.bytes,
                    fmt::format("{}, {} of all in use", counted(held.blocks.size(), "tensor"),
                                percent(held.bytes, run.live[run.focus]))}};
  finding.evidence = {fmt::format(
      "Look at {}. It keeps what it computes on the way, as a model does with autograd on. {}",
      place,
      is_seen_through ? "All of that is then let go unused, so it is bounded, and not a leak."
                      : "No backward pass has followed this line in the recording.")};
  finding.advice = {fmt::format(
      "If {} needs no gradients, run it under torch.no_grad() or torch.inference_mode(). "
      "model.eval() alone does not turn autograd off. That frees up to {}.",
      place, Bytes{held.bytes})};
  return finding;
}

}  // namespace

std::optional<Finding> find_retained(const Run& run, const std::vector<bool>& excluded) {
  std::map<std::uint32_t, Held> by_line;
  for (const Allocation& block : run.history()) {
    if (!block.is_live_at(run.focus) || run.role_of(block) != Role::kActivations) continue;
    if (!excluded.empty() && excluded[index_of(block.stack)]) continue;
    Held& held = by_line[run.sites[block.stack].call];
    held.blocks.push_back(&block);
    held.bytes += block.size;
  }
  std::optional<Finding> largest;
  for (const auto& [line, held] : by_line) {
    std::optional<Finding> finding = examine(run, held, line);
    if (finding && (!largest || finding->bytes > largest->bytes)) largest = std::move(finding);
  }
  return largest;
}

}  // namespace caulk::diagnose
