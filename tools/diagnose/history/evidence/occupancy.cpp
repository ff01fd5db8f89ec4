#include "tools/diagnose/history/evidence/occupancy.hpp"

#include <algorithm>
#include <map>
#include <numeric>

#include "tools/diagnose/moment/arithmetic.hpp"
#include "tools/trace/memory_state.hpp"
#include "tools/trace/pytorch_sizes.hpp"

namespace caulk::diagnose {
namespace {

using trace::PlacedBlock;
using trace::SegmentState;

// More pins would add nothing to any sum that is shown.
constexpr std::size_t kMostPins = 1000;

// The stream of the request at `moment`, or else of the latest request.
std::uint64_t stream_at(const Run& run, std::size_t moment) {
  for (std::size_t i = std::min(moment + 1, run.trace.ops.size()); run.has_history() && i-- > 0;) {
    const trace::Op& op = run.trace.ops[i];
    if (op.kind == Action::kAllocate || op.kind == Action::kOutOfMemory) return op.stream;
  }
  return 0;
}

// Every run of pages is a multiple of their size.
std::size_t page_size(const Run& run, const trace::Segment& pages) {
  if (pages.is_small) return pytorch_sizes::kSmallSegment;
  return std::gcd(pages.size, run.allocator.page_size());
}

// Where the allocator has said how much it could release, that beats a guess at its pages' edges.
std::size_t most_releasable(const Run& run, std::size_t moment) {
  if (run.failure == nullptr || moment != run.end) return kUnlimited;
  const auto recorded = run.trace.shortages.find(run.failure->refusal);
  if (recorded == run.trace.shortages.end()) return kUnlimited;
  const Shortage& shortage = recorded->second;
  return minus(minus(shortage.reserved, shortage.allocated),
               shortage.split_idle + shortage.pinned_idle);
}

class Surveyor {
 public:
  Surveyor(const Run& run, std::size_t moment)
      : run_(run),
        stream_(stream_at(run, moment)),
        most_releasable_(most_releasable(run, moment)) {}

  void add(const SegmentState& state) {
    Breakdown& parts = occupancy_.parts;
    const trace::Segment& segment = state.segment;
    parts.reserved += segment.size;
    unusable_ = widest_ = 0;
    culprit_ = nullptr;
    const PlacedBlock* lower = nullptr;
    for (const PlacedBlock& block : state.blocks) {
      const std::size_t requested = std::min(block.size, block.request->size);
      parts.pending_frees += block.is_pending ? block.size : 0;
      parts.requested += block.is_pending ? 0 : requested;
      parts.rounding += block.is_pending ? 0 : block.size - requested;
      add_gap(segment, std::exchange(lower, &block), &block);
    }
    add_gap(segment, lower, nullptr);

    const bool is_private = segment.pool != PoolId::kDefault;
    (is_private                  ? parts.private_pools
     : segment.stream != stream_ ? parts.other_streams
                                 : parts.stranded) += unusable_;
    if (culprit_ == nullptr) return;
    const Allocation& block = run_.blocks[culprit_->request->block];
    occupancy_.pins.push_back({.place = place_of(run_, block),
                               .site = run_.sites[block.stack].site,
                               .size = culprit_->request->size,
                               .segment_size = segment.size,
                               .blocks_in_segment = state.blocks.size(),
                               .unusable = unusable_});
  }

  Occupancy finish() && {
    std::ranges::stable_sort(occupancy_.pins, std::greater(), &Pin::unusable);
    occupancy_.pins.resize(std::min(occupancy_.pins.size(), kMostPins));
    return std::move(occupancy_);
  }

 private:
  // Either neighbour may be the end of the segment.
  void add_gap(const trace::Segment& segment, const PlacedBlock* lower, const PlacedBlock* upper) {
    const std::size_t begin = lower != nullptr ? lower->end() - segment.address : 0;
    const std::size_t end = upper != nullptr ? upper->address() - segment.address : segment.size;
    std::size_t whole = end - begin == segment.size ? segment.size : 0;
    if (segment.is_expandable && whole == 0) {
      const std::size_t page = page_size(run_, segment);
      whole = round_down(end, page) - std::min(round_down(end, page), round_up(begin, page));
    }
    if (segment.pool != PoolId::kDefault) whole = 0;
    whole = std::min(whole, most_releasable_ - occupancy_.parts.releasable);
    if (segment.pool == PoolId::kDefault && segment.stream == stream_) {
      occupancy_.largest_gap = std::max(occupancy_.largest_gap, end - begin);
    }
    occupancy_.parts.releasable += whole;
    const std::size_t stuck = end - begin - whole;
    unusable_ += stuck;
    if (stuck <= widest_) return;
    widest_ = stuck;
    culprit_ = lower == nullptr || (upper != nullptr && upper->size < lower->size) ? upper : lower;
  }

  const Run& run_;
  const std::uint64_t stream_;
  const std::size_t most_releasable_;
  Occupancy occupancy_;
  // The free space of the current segment. Its culprit is the smaller neighbour of its widest gap.
  std::size_t unusable_ = 0;
  std::size_t widest_ = 0;
  const PlacedBlock* culprit_ = nullptr;
};

}  // namespace

Occupancy occupancy_at(const Run& run, std::size_t moment) {
  Surveyor surveyor(run, moment);
  for (const SegmentState& state : trace::state_at(run.trace, moment)) surveyor.add(state);
  return std::move(surveyor).finish();
}

void Breakdown::fit_to(std::size_t true_total) {
  releasable += minus(true_total, reserved);
  reserved = std::max(reserved, true_total);
  for (std::size_t* const part : {&releasable, &stranded, &rounding}) {
    const std::size_t excess = std::min(*part, reserved - true_total);
    *part -= excess;
    reserved -= excess;
  }
}

std::optional<Obstacle> Occupancy::worst_obstacle() const {
  std::map<Place, Obstacle> by_place;
  std::optional<Obstacle> worst;
  for (const Pin& pin : pins) {
    auto& obstacle = by_place.try_emplace(pin.place, Obstacle{pin}).first->second;
    ++obstacle.segments;
    obstacle.unusable += pin.unusable;
    if (!worst || obstacle.unusable > worst->unusable) worst = obstacle;
  }
  return worst;
}

}  // namespace caulk::diagnose
