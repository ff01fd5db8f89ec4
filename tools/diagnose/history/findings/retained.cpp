// Activations that autograd keeps for a backward pass that never comes.
#include <re2/re2.h>

#include <algorithm>
#include <map>
#include <set>

#include "tools/diagnose/history/evidence/training.hpp"
#include "tools/diagnose/history/findings/findings.hpp"
#include "tools/diagnose/history/thresholds.hpp"

namespace caulk::diagnose {
namespace {

using Proof = RetainedActivations::Proof;

// The activations that one line of the program holds at the focus.
struct Held {
  std::uint32_t call = 0;
  std::vector<const Allocation*> blocks;
  std::size_t bytes = 0;
};

// The user's lines that were running when something was made that a backward pass then used.
class TrainedLines {
 public:
  explicit TrainedLines(const Run& run) {
    std::vector<bool> is_entered(run.sites.size());
    for (const Allocation& block : run.history()) {
      if (is_entered[index_of(block.stack)] || run.role_of(block) != Role::kActivations ||
          block.died >= run.end || !dies_in_backward(run, block))
        continue;
      is_entered[index_of(block.stack)] = true;
      for (const trace::Frame& frame : run.sites[block.stack].site)
        lines_.emplace(frame.file, frame.line);
    }
  }

  bool empty() const { return lines_.empty(); }
  bool has(const trace::Frame& frame) const { return lines_.contains({frame.file, frame.line}); }

 private:
  std::set<std::pair<std::string_view, std::uint32_t>> lines_;
};

// From the line that calls the model, outwards.
Site callers_of(const StackFacts& facts) {
  return Site(facts.site).subspan(facts.caller.value_or(0));
}

// Autograd keeps a good share of all that a module makes. Without it, only outputs and caches
// outlast the call, and only a few temporaries are live within it.
bool looks_saved(const Run& run, const Held& held) {
  const auto is_own = [&](const Allocation& block) {
    return run.sites[block.stack].call == held.call;
  };
  const auto is_made = [&](const Allocation& block) {
    return is_own(block) && run.role_of(block) == Role::kActivations;
  };
  const Allocation* const end = run.history().data() + run.history().size();
  const Allocation* const after_call = std::find_if_not(held.blocks.back(), end, is_own);
  const auto is_share = [&](const std::vector<const Allocation*>& kept, const Allocation* until) {
    std::set<trace::StackId> stacks;
    for (const Allocation* const block : kept) stacks.insert(block->stack);
    const auto made = static_cast<std::size_t>(std::count_if(held.blocks.front(), until, is_made));
    return stacks.size() >= 2 &&
           ratio(kept.size(), made) >=
               (stacks.size() > 2 ? thresholds::kSavedByAutograd : thresholds::kSavedByTwoStacks);
  };
  if (held.blocks.size() >= thresholds::kFewestSavedWithinCall)
    return is_share(held.blocks, held.blocks.back() + 1);
  std::vector<const Allocation*> outlasting = held.blocks;
  std::erase_if(outlasting, [&](const Allocation* block) {
    return after_call == end || block->died < after_call->born;
  });
  return outlasting.size() >= thresholds::kFewestSavedAfterCall && is_share(outlasting, after_call);
}

// Only the nearest callers count, since further out such a name may be a test runner's.
bool is_named_as_evaluation(Site callers) {
  static const RE2 name(
      "(?i)(^|_)(val|valid|validate|validation|eval|evaluate|evaluation|predict|infer|"
      "inference)(_|$)");
  return std::ranges::any_of(callers.first(std::min<std::size_t>(callers.size(), 2)),
                             [](const trace::Frame& frame) {
                               return RE2::PartialMatch(std::string(frame.function), name);
                             });
}

// For activations that the history does not see to their end.
std::optional<Proof> proof_from_the_program(const Run& run, const StackFacts& facts,
                                            const TrainedLines& trained) {
  const Site callers = callers_of(facts);
  if (callers.empty()) return std::nullopt;
  const trace::ProgramNotes& program = run.whole.program;
  const bool is_running = run.failure != nullptr && has_names_of_failure(run) &&
                          run.sites[run.failure->stack].call == facts.call;
  if (is_running && program.is_grad_enabled == false) return std::nullopt;
  // A library that calls the model may take gradients of its own.
  if (is_running && program.optimizer.empty() && program.source_has_backward == false &&
      trained.empty() && !facts.is_called_by_library)
    return Proof::kNeverTrained;
  if (std::ranges::all_of(callers, [&](const trace::Frame& each) { return trained.has(each); }))
    return std::nullopt;
  if (is_named_as_evaluation(callers)) return Proof::kNeverTrained;
  const bool is_evaluating = is_running && program.is_module_training == false;
  if (is_evaluating && !program.untrained_module.empty()) return Proof::kNotOptimized;
  if (trained.empty()) return std::nullopt;
  if (is_evaluating) return Proof::kNeverTrained;
  // The second network of a first step has not been trained yet either.
  const auto training = std::ranges::find_if(run.loops, &Loop::is_training);
  const bool has_trained_long =
      training != run.loops.end() && training->starts.size() > thresholds::kFewestSteps;
  return has_trained_long && !trained.has(callers.front()) ? std::optional(Proof::kNone)
                                                           : std::nullopt;
}

std::optional<Proof> proof_for(const Run& run, const Held& held, const StackFacts& facts,
                               const TrainedLines& trained) {
  std::size_t used = 0;
  std::size_t dropped = 0;
  for (const Allocation* const block : held.blocks) {
    // An exception frees everything, which says nothing.
    if (block->died < run.end) (dies_in_backward(run, *block) ? used : dropped) += block->size;
  }
  if (ratio(used + dropped, held.bytes) < thresholds::kSeenThrough)
    return proof_from_the_program(run, facts, trained);
  if (ratio(used, held.bytes) >= thresholds::kUsedByBackward) return std::nullopt;
  return Proof::kFreedUnused;
}

std::optional<Finding> examine(const Run& run, const Held& held) {
  const std::size_t in_use = run.live[run.focus];
  if (ratio(held.bytes, in_use) < thresholds::kRetainedActivations || !looks_saved(run, held))
    return std::nullopt;
  const Allocation& largest = **std::ranges::max_element(held.blocks, {}, &Allocation::size);
  const StackFacts& facts = run.sites[largest.stack];
  const TrainedLines trained(run);
  const std::optional<Proof> proof = proof_for(run, held, facts, trained);
  if (!proof) return std::nullopt;

  const Site callers = callers_of(facts);
  auto call = std::ranges::find_if(callers, [&](const auto& each) { return !trained.has(each); });
  const bool is_shared = call == callers.end() && !callers.empty();
  if (is_shared) call = callers.begin();
  const RetainedActivations retained{
      .proof = *proof,
      .blocks = held.blocks.size(),
      .in_use = in_use,
      .call = callers.empty() ? place_of(run, largest) : place_of(*call),
      .is_shared_with_training = is_shared,
      .module = run.whole.program.untrained_module};
  return Finding{.kind = Cause::kRetained,
                 .bytes = held.bytes,
                 .detail = retained,
                 .allocated_at = facts.site,
                 .kept_at = {call, callers.end()},
                 .held_by = names_of(run, [&](const Allocation& block) {
                   return std::ranges::binary_search(held.blocks, &block);
                 })};
}

}  // namespace

std::optional<Finding> find_retained_activations(const Run& run,
                                                 const std::vector<bool>& excluded) {
  std::map<std::uint32_t, Held> by_call;
  for (const Allocation& block : run.history()) {
    if (!block.is_live_at(run.focus) || run.role_of(block) != Role::kActivations) continue;
    if (!excluded.empty() && excluded[index_of(block.stack)]) continue;
    const StackFacts& facts = run.sites[block.stack];
    if (facts.phases.has(Phase::kKeyValueCache)) continue;
    Held& held = by_call[facts.call];
    held.call = facts.call;
    held.blocks.push_back(&block);
    held.bytes += block.size;
  }
  std::optional<Finding> largest;
  for (const auto& [call, held] : by_call) {
    std::optional<Finding> finding = examine(run, held);
    if (finding && (!largest || finding->bytes > largest->bytes)) largest = std::move(finding);
  }
  return largest;
}

}  // namespace caulk::diagnose
