#include "allocator/core/backings/segmented.hpp"

#include <algorithm>

namespace caulk::core {

SplitRules SegmentedBacking::rules_for(Band band) const {
  if (band == Band::kSmall) return {};
  // No request of this band could use a smaller rest.
  return {.min_remainder = kLargestSmall + kAlignment, .max_split_size = max_split_size_};
}

std::size_t SegmentedBacking::preferred_segment_size(std::size_t size) const {
  // Requests under half of this share a segment, which spares driver calls and rounding.
  constexpr std::size_t kSharedSegment = 2 * kSmallestLarge;
  const bool shares = band_of(size) == Band::kMedium && kSharedSegment < max_split_size_;
  return shares ? kSharedSegment : round_up(size, kSegmentUnit);
}

Block* SegmentedBacking::adopt(PoolArena& arena, const Extent& segment) {
  ledger_.enter_reserved(segment.size());
  ledger_.enter_arrival(segment, arena);
  return heap_.add_span(arena, segment, BlockState::kFree);
}

void SegmentedBacking::forget(Block* segment) {
  ledger_.enter_departure(segment->extent(), *segment->arena);
  ledger_.enter_released(segment->size);
  heap_.remove_span(segment);
}

std::vector<Block*> SegmentedBacking::releasable_segments() const {
  std::vector<Block*> segments;
  for (const auto& [start, span] : heap_.spans()) {
    Block* const first = span.first;
    if (is_free(first) && first->fills_span() && owns(*first) &&
        !arena_of(*first).pool.holds_idle_memory()) {
      segments.push_back(first);
    }
  }
  std::ranges::stable_sort(segments, {}, &Block::freed_at);
  return segments;
}

}  // namespace caulk::core
