#include "tools/trace/memory_state.hpp"

#include <algorithm>
#include <span>

#include "absl/container/flat_hash_map.h"
#include "tools/trace/allocator_profile.hpp"
#include "tools/trace/pytorch_sizes.hpp"
#include "tools/trace/segment_map.hpp"

namespace caulk::trace {
namespace {

std::vector<SegmentState> join_pages(const std::vector<Segment>& segments) {
  std::vector<SegmentState> joined;
  for (const Segment& next : segments) {
    Segment* const last = joined.empty() ? nullptr : &joined.back().segment;
    if (last != nullptr && last->is_expandable && next.is_expandable &&
        last->end() == next.address) {
      last->size += next.size;
    } else {
      joined.push_back({next, {}});
    }
  }
  return joined;
}

// Events give only the size requested. PyTorch leaves a large block any rest of up to 1 MiB.
void settle_sizes(SegmentState& state, const AllocatorProfile& allocator, const Layout& layout) {
  const Segment& segment = state.segment;
  const bool keeps_rests =
      allocator.rounds_to_segment() && !segment.is_small && !segment.is_expandable;
  Address next = segment.end();
  for (auto block = state.blocks.rbegin(); block != state.blocks.rend(); ++block) {
    const std::size_t room = next - block->address();
    const auto known = layout.block_sizes.find(block->request->block);
    block->size = pytorch_sizes::rounded(block->request->size);
    if (known != layout.block_sizes.end()) {
      block->size = known->second;
    } else if (keeps_rests && room <= block->size + pytorch_sizes::kLargestSmallBlock) {
      block->size = room;
    }
    block->size = std::min(block->size, room);
    next = block->address();
  }
}

}  // namespace

std::vector<SegmentState> state_at(const DeviceTrace& trace, std::size_t moment) {
  const Layout unknown;
  const Layout& layout = trace.layout ? *trace.layout : unknown;
  SegmentMap segments;
  for (const Segment& segment : layout.segments) segments.add(segment);
  absl::flat_hash_map<BlockNumber, PlacedBlock> live;
  for (const Op& op : std::span(trace.ops).first(moment)) {
    if (op.kind == Action::kAllocate) live[op.block].request = &op;
    if (op.kind == Action::kFreePending) live[op.block].is_pending = true;
    if (op.kind == Action::kFree) live.erase(op.block);
    if (op.kind == Action::kMemoryObtained) segments.add(segment_of(op));
    if (op.kind == Action::kMemoryReleased) segments.remove(op.address, op.size);
  }

  std::vector<PlacedBlock> blocks;
  blocks.reserve(live.size());
  for (const auto& [number, block] : live) blocks.push_back(block);
  std::ranges::sort(blocks, {}, [](const PlacedBlock& each) {
    return std::pair(each.address(), each.request->block);
  });
  for (const PlacedBlock& block : blocks) {
    const Op& request = *block.request;
    if (segments.find(request.address) != nullptr) continue;
    segments.add(
        {request.address, pytorch_sizes::rounded(request.size), request.stream, request.pool});
  }

  std::vector<SegmentState> states = join_pages(segments.in_order());
  auto home = states.begin();
  for (const PlacedBlock& block : blocks) {
    while (home->segment.end() <= block.address()) ++home;
    home->blocks.push_back(block);
  }
  const AllocatorProfile allocator(trace.recorded_policy);
  for (SegmentState& state : states) settle_sizes(state, allocator, layout);
  return states;
}

}  // namespace caulk::trace
