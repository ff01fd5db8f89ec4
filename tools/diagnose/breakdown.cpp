#include "tools/diagnose/breakdown.hpp"

#include <algorithm>
#include <numeric>

#include "tools/replay/policy.hpp"
#include "tools/trace/memory_state.hpp"
#include "tools/trace/pytorch_sizes.hpp"

namespace caulk::diagnose {
namespace {

using trace::PlacedBlock;
using trace::SegmentState;

constexpr std::size_t kMostPins = 1000;

// That of the request at `moment`, or else of the latest one.
std::uint64_t stream_at(const Run& run, std::size_t moment) {
  for (std::size_t i = std::min(moment + 1, run.trace.ops.size()); run.has_history() && i-- > 0;) {
    const trace::Op& op = run.trace.ops[i];
    if (op.kind == Action::kAllocate || op.kind == Action::kOutOfMemory) return op.stream;
  }
  return 0;
}

// A trace does not name the size of its pages, but every run is a multiple of it.
std::size_t page_size(const Run& run, const trace::Segment& pages) {
  if (pages.is_small) return pytorch_sizes::kSmallSegment;
  return std::gcd(pages.size, replay::PolicyName(run.trace.recorded_policy).is_caulk()
                                  ? 8 * kMiB
                                  : pytorch_sizes::kLargeSegment);
}

class Surveyor {
 public:
  Surveyor(const Run& run, std::uint64_t stream) : run_(run), stream_(stream) {}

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
                                 : parts.pinned) += unusable_;
    if (culprit_ == nullptr) return;
    occupancy_.pins.push_back({.stack = culprit_->request->stack,
                               .site = {},
                               .place = {},
                               .size = culprit_->request->size,
                               .segment_size = segment.size,
                               .blocks_in_segment = state.blocks.size(),
                               .unusable = unusable_});
    culprits_.push_back(culprit_->request->block);
  }

  Occupancy finish() && {
    std::vector<std::size_t> order(culprits_.size());
    std::iota(order.begin(), order.end(), 0);
    std::ranges::stable_sort(order, std::greater(),
                             [&](std::size_t i) { return occupancy_.pins[i].unusable; });
    order.resize(std::min(order.size(), kMostPins));
    std::vector<Pin> worst;
    for (const std::size_t i : order) {
      Pin& pin = worst.emplace_back(occupancy_.pins[i]);
      pin.site = run_.sites[pin.stack].site;
      pin.place = run_.describe(run_.blocks[culprits_[i]]);
    }
    occupancy_.pins = std::move(worst);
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
  Occupancy occupancy_;
  std::vector<trace::BlockNumber> culprits_;
  // For the segment in hand. The culprit is the smaller neighbour of its widest gap.
  std::size_t unusable_ = 0;
  std::size_t widest_ = 0;
  const PlacedBlock* culprit_ = nullptr;
};

}  // namespace

Occupancy occupancy_at(const Run& run, std::size_t moment) {
  Surveyor surveyor(run, stream_at(run, moment));
  for (const SegmentState& state : trace::state_at(run.trace, moment)) surveyor.add(state);
  return std::move(surveyor).finish();
}

}  // namespace caulk::diagnose
