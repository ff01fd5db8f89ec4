// What `diagnose` found. Its sites point into the traces.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "tools/diagnose/cause.hpp"
#include "tools/trace/stacks.hpp"

namespace caulk::diagnose {

// The user's own frames, innermost first.
using Site = std::vector<trace::Frame>;

struct Fact {
  std::string label;
  std::size_t bytes = 0;
  std::string remark{};
};

struct Finding {
  Cause kind = Cause::kUnknown;
  std::size_t bytes = 0;
  // The line to look at: the one that keeps if the trace shows it, or else the one that allocated.
  Site site{};
  Site allocated_at{};
  Site kept_at{};
  // It follows the name of the GPU, as in "has a LEAK".
  std::string headline{};
  std::vector<Fact> facts{};
  // Paragraphs. A line that starts with spaces is shown as it is.
  std::vector<std::string> evidence{};
  std::vector<std::string> advice{};
  // For programs, by their JSON keys.
  std::vector<std::pair<std::string, std::size_t>> figures{};
};

// With `requested`, the parts add up to `reserved`.
struct Breakdown {
  std::size_t reserved = 0;
  std::size_t requested = 0;
  std::size_t rounding = 0;
  std::size_t pending_frees = 0;
  // Free space in segments that live blocks hold in place, by where it is.
  std::size_t pinned = 0;
  std::size_t other_streams = 0;
  std::size_t private_pools = 0;
  // Whole idle segments and pages.
  std::size_t releasable = 0;

  std::size_t unusable() const { return pinned + other_streams + private_pools; }
};

// A live block, and the free space around it.
struct Pin {
  trace::StackId stack{};
  Site site;
  std::string place;
  std::size_t size = 0;
  std::size_t segment_size = 0;
  std::size_t blocks_in_segment = 0;
  std::size_t unusable = 0;
};

// A call site or a role.
struct Holding {
  std::string name;
  Site site{};
  std::size_t bytes = 0;
  std::size_t blocks = 0;
};

// One policy, tested by replay.
struct Trial {
  std::string policy;
  // The least capacity; unset if no card is enough.
  std::optional<std::size_t> needs{};
  // These are in the room that the run had.
  bool fits = false;
  std::size_t peak_reserved = 0;
  std::uint64_t churn_us = 0;
  // It fits with room to spare for the rest of the step.
  bool is_cure = false;
  std::string remark{};
};

struct FailureSummary {
  std::size_t request = 0;
  Site site;
  // It comes from a replay on a smaller card, and was not recorded.
  bool is_predicted = false;
};

struct DeviceDiagnosis {
  std::string trace;
  int device = 0;
  // Such as "GPU 1", with the file's name if there are several.
  std::string name;
  // Never empty. The first is the verdict.
  std::vector<Finding> findings;
  std::optional<FailureSummary> failure;
  std::size_t peak_requested = 0;
  std::size_t peak_reserved = 0;
  std::size_t steps = 0;
  std::optional<std::size_t> card;
  std::optional<std::size_t> room;
  std::size_t limit = kUnlimited;

  // The moment that the next four describe, such as "at the peak".
  std::string moment;
  Breakdown breakdown;
  std::vector<Pin> pins;
  std::vector<Holding> sites;
  std::vector<Holding> roles;

  // The recorded policy comes first.
  std::vector<Trial> trials;
  std::vector<std::string> caveats;

  // What a headline follows.
  std::string subject() const {
    return failure && failure->is_predicted ? "In a replay, " + name : name;
  }
  Cause verdict() const { return findings.front().kind; }
};

struct Change {
  std::string name;
  Site site;
  std::size_t before = 0;
  std::size_t after = 0;
};

struct Comparison {
  std::string baseline;
  Cause verdict_before = Cause::kUnknown;
  std::size_t peak_before = 0;
  std::size_t peak_after = 0;
  // Largest first.
  std::vector<Change> changes;
};

struct Diagnosis {
  // In the order of the files and their devices.
  std::vector<DeviceDiagnosis> devices;
  // The one whose verdict answers for all.
  std::size_t lead = 0;
  // Those that differ from the rest.
  std::vector<std::size_t> odd_ones;
  std::optional<Comparison> comparison;
  // Why each file of a folder that could not be read was passed over.
  std::vector<std::string> left_out;
};

}  // namespace caulk::diagnose
