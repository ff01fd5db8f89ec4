// One device's history, arranged for the findings. A moment is the index of an op, and means the
// instant before it.
#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "tools/diagnose/sites.hpp"
#include "tools/trace/trace.hpp"

namespace caulk::diagnose {

inline constexpr std::size_t kNever = kUnlimited;
// What recurs more often than this is no layer.
inline constexpr std::size_t kDeepestModel = 256;

inline constexpr std::size_t kEnoughSteps = 8;

struct Allocation {
  std::size_t born = 0;
  std::size_t died = kNever;
  std::size_t size = 0;
  trace::StackId stack{};

  bool is_live_at(std::size_t moment) const { return born < moment && moment <= died; }
};

// One level of the program's loops. The last step runs to `Run::end`.
struct Loop {
  std::vector<std::size_t> starts;
  bool is_training = false;
  // It was found only from a line that recurs.
  bool is_inferred = false;

  // The step that holds an op; 0 for those before the first.
  std::size_t step_of(std::size_t moment) const;
};

// Whether a request was refused and not tried again with success.
bool has_failed(const trace::DeviceTrace& device, const Sites& sites);

struct Run {
  enum class Reach { kToTheFailure, kWholeHistory };

  // The device must have a layout.
  Run(const trace::Trace& whole, const trace::DeviceTrace& device, const Sites& sites,
      Reach reach = Reach::kToTheFailure);

  const trace::Trace& whole;
  const trace::DeviceTrace& trace;
  const Sites& sites;

  // By their numbers, and so in order of birth.
  std::vector<Allocation> blocks;
  // Requested bytes at each moment.
  std::vector<std::size_t> live;
  // The first moment after the starting blocks.
  std::size_t begin = 0;
  // The failure, or else the end of the history.
  std::size_t end = 0;
  // The failure, or else the peak.
  std::size_t focus = 0;
  std::size_t peak_reserved = 0;
  // When the allocator last grew to its peak.
  std::size_t fullest = 0;

  // The most requested at once, not counting refusals that were tried again.
  std::size_t peak_requested = 0;
  // The largest request of each stack, by its signature.
  absl::flat_hash_map<std::size_t, std::size_t> largest_requests;

  // The last refusal that was not tried again with success.
  const trace::Op* failure = nullptr;
  std::size_t retried_refusals = 0;
  // The one in force at `end`.
  std::size_t limit = kUnlimited;
  std::optional<std::size_t> card;
  std::optional<std::size_t> room;
  // The likeliest meaning of "step" comes first; then from the finest to the coarsest.
  std::vector<Loop> loops;

  // The blocks requested in the history, before `end`.
  std::span<const Allocation> history() const;
  bool has_history() const { return history().size() > 1 || failure != nullptr; }
  Role role_of(const Allocation& block) const;
  std::string describe(const Allocation& block) const;
  // The failure's stack; if that has no line of the user's, the latest one before it that has.
  trace::StackId failing_stack() const;
  std::string describe_failure() const;
  // Outermost first, of those with enough steps to compare; then the rest.
  std::vector<const Loop*> loops_of_inputs() const;
  std::size_t request() const { return failure != nullptr ? failure->size : 0; }
};

}  // namespace caulk::diagnose
