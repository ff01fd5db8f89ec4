#include "tools/diagnose/history/evidence/projection.hpp"

#include <algorithm>
#include <cmath>

#include "tools/diagnose/history/evidence/holdings.hpp"
#include "tools/diagnose/history/evidence/roles.hpp"
#include "tools/diagnose/history/evidence/training.hpp"
#include "tools/diagnose/history/thresholds.hpp"
#include "tools/diagnose/moment/arithmetic.hpp"

namespace caulk::diagnose {
namespace {

// Plays the history again, with its blocks in two heaps: those that shrink with the batch, and the
// rest. A block that could be either counts with the rest, which is the safe side.
class Projector {
 public:
  Projector(const Run& run, std::size_t room)
      : run_(run),
        weights_(run),
        loop_(run.loops.empty() ? nullptr : run.loops_of_inputs().front()),
        usable_(share_of(room, thresholds::kUsableRoom)) {}

  // Blocks from before `step` that are live at the failure count as there from the start, and the
  // other blocks from before it as `growth` times their size.
  void play(std::size_t step, double growth, std::size_t to_come) {
    const auto is_carried = [&](const Allocation& block) {
      return block.born < step && block.is_live_at(run_.end);
    };
    fixed_ = to_come + live_bytes(run_, is_carried);
    for (std::size_t moment = 0; moment < run_.end; ++moment) {
      const trace::Op& op = run_.trace.ops[moment];
      if (op.kind != Action::kAllocate && op.kind != Action::kFree) continue;
      const Allocation& block = run_.blocks[op.block];
      if (is_carried(block)) continue;
      std::size_t& heap = shrinks(block) ? shrinking_ : fixed_;
      heap = op.kind == Action::kAllocate ? heap + block.size : heap - block.size;
      if (op.kind == Action::kAllocate) note(moment < step ? growth : 1);
    }
  }

  void add_request(std::size_t times) {
    const Allocation request{run_.end, run_.end, run_.request(), run_.failure->stack};
    if (shrinks(request)) {
      shrinking_ += times * std::min(request.size, kMaxRequest);
    } else {
      fixed_ += request.size;
    }
    note(1);
  }

  Projection finish() const {
    Projection projection{.peak = peak_, .scale = std::nullopt};
    if (scale_ >= 1) return projection;
    // Finer than a twentieth would claim too much, except where the share is less than that.
    const double safe = scale_ * thresholds::kSafeScale;
    const double parts = safe >= 1.0 / 20 ? 20 : 100;
    if (safe * parts >= 1) projection.scale = std::floor(safe * parts) / parts;
    return projection;
  }

 private:
  bool shrinks(const Allocation& block) const {
    const Role role = run_.role_of(block);
    if (weights_.has_copy(block.size)) return false;
    if (loop_ == nullptr) return role == Role::kActivations || role == Role::kGradients;
    const bool is_passing =
        block.born >= loop_->starts.front() &&
        loop_->step_of(std::min(block.died, run_.end)) <= loop_->step_of(block.born) + 1;
    return is_passing && role != Role::kParameters && role != Role::kOptimizer;
  }

  void note(double growth) {
    const double shrinking = growth * static_cast<double>(shrinking_);
    peak_ = std::max(peak_, fixed_ + static_cast<std::size_t>(std::min<double>(shrinking, kTiB)));
    scale_ =
        std::min(scale_, static_cast<double>(minus(usable_, fixed_)) / std::max(shrinking, 1.0));
  }

  const Run& run_;
  const WeightSizes weights_;
  const Loop* const loop_;
  const std::size_t usable_;
  std::size_t fixed_ = 0;
  std::size_t shrinking_ = 0;
  std::size_t peak_ = 0;
  double scale_ = 1;
};

// How much larger the failing step is than any before it, by the line that failed. Unset if that
// line is new, for then the earlier steps say nothing about this one.
std::optional<double> growth_since(const Run& run, std::size_t step) {
  std::size_t earlier = 0;
  std::size_t now = run.request();
  for (const Allocation& block : run.history()) {
    if (block.stack != run.failure->stack) continue;
    std::size_t& largest = block.born < step ? earlier : now;
    largest = std::max(largest, block.size);
  }
  return earlier > 0 ? std::optional(std::max(1.0, ratio(now, earlier))) : std::nullopt;
}

}  // namespace

std::optional<Projection> project(const Run& run, const Run* recorded, const Need& need,
                                  std::size_t room) {
  // With no stacks or weights, nothing tells what shrinks with the batch.
  if (!run.sites.has_python() || need.parameters == 0) return std::nullopt;
  if (recorded != nullptr) {
    Projector projector(*recorded, room);
    projector.play(0, 1, 0);
    return projector.finish();
  }
  // An earlier attempt that failed says nothing about this one.
  if (run.refusals.failures.size() > 1) return std::nullopt;

  const FirstStep first = need.first_step.value_or(FirstStep{});
  const std::size_t to_come = first.gradients_to_come + first.state_to_come;
  const auto training = std::ranges::find_if(run.loops, &Loop::is_training);
  const std::size_t step = training != run.loops.end() ? training->starts.back() : 0;
  const std::optional<double> growth = growth_since(run, step);
  const Role failing = run.sites[run.failure->stack].role;
  const bool is_past_forward = failing == Role::kGradients || failing == Role::kOptimizer;
  if (!growth && !is_past_forward) return std::nullopt;

  Projector projector(run, room);
  projector.play(step, growth.value_or(1), to_come);
  projector.add_request(growth ? 1 : thresholds::kBackwardTemporaries);
  return projector.finish();
}

}  // namespace caulk::diagnose
