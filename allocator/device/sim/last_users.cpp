#include "allocator/device/sim/last_users.hpp"

#include <algorithm>

namespace caulk::sim {
namespace {

constexpr std::size_t kLongestBacklog = 1 << 16;
// In a shorter one, too few uses are hidden to pay for finding them.
constexpr std::size_t kLongBacklog = 1 << 10;

// Adds a run to disjoint ones, which are keyed by their ends. False if they covered it already.
bool cover(absl::btree_map<PhysicalAddress, PhysicalAddress>& covered, PhysicalRun run) {
  auto each = covered.lower_bound(run.begin);
  if (each != covered.end() && each->second <= run.begin && run.end <= each->first) return false;
  for (; each != covered.end() && each->second <= run.end; each = covered.erase(each)) {
    run = {std::min(run.begin, each->second), std::max(run.end, each->first)};
  }
  covered.emplace_hint(each, run.end, run.begin);
  return true;
}

}  // namespace

void LastUsers::set(const PhysicalRun& run, const WorkSet& work) {
  const bool is_of_one_stream = work.size() == 1;
  const bool continues_backlog =
      is_of_one_stream && !backlog_.empty() && backlog_.back().work.stream == work.begin()->stream;
  if (!continues_backlog || backlog_.size() == kLongestBacklog) apply_backlog();
  is_of_one_stream ? backlog_.push_back({run, *work.begin()}) : overwrite(run, work);
}

bool LastUsers::come_before(const PhysicalRun& run, StreamId stream) {
  if (!backlog_.empty() && backlog_.back().work.stream != stream) apply_backlog();
  auto range = ranges_.upper_bound(run.begin);
  if (range != ranges_.begin() && std::prev(range)->second.end > run.begin) --range;
  for (; range != ranges_.end() && range->first < run.end; ++range) {
    if (!timeline_.is_ordered_after(stream, range->second.work)) return false;
  }
  return true;
}

void LastUsers::drop_hidden_from_backlog() {
  absl::btree_map<PhysicalAddress, PhysicalAddress> covered;
  auto kept = backlog_.end();
  for (auto use = backlog_.rbegin(); use != backlog_.rend(); ++use) {
    if (cover(covered, use->run)) *--kept = *use;
  }
  backlog_.erase(backlog_.begin(), kept);
}

void LastUsers::apply_backlog() {
  if (backlog_.size() >= kLongBacklog) drop_hidden_from_backlog();
  for (const Use& use : backlog_) {
    WorkSet work;
    work.add(use.work);
    overwrite(use.run, work);
  }
  backlog_.clear();
}

void LastUsers::overwrite(const PhysicalRun& run, const WorkSet& work) {
  // The part of an older range that reaches above the run.
  Range above;
  auto each = ranges_.lower_bound(run.begin);
  if (each != ranges_.begin()) {
    Range& below = std::prev(each)->second;
    if (below.end > run.end) above = below;
    below.end = std::min(below.end, run.begin);
  }
  if (each == ranges_.end() || each->first != run.begin) {
    each = ranges_.emplace_hint(each, run.begin, Range{});
  }
  if (each->second.end > run.end) above = each->second;
  each->second = {run.end, work};
  for (++each; each != ranges_.end() && each->first < run.end; each = ranges_.erase(each)) {
    if (each->second.end > run.end) above = each->second;
  }
  if (above.end != 0) ranges_.emplace_hint(each, run.end, std::move(above));
}

}  // namespace caulk::sim
