#include "allocator/device/sim/block_watch.hpp"

#include <utility>

#include "allocator/base/text.hpp"

namespace caulk::sim {

void BlockWatch::begin(Address address, std::size_t size, StreamId stream) {
  if (blocks_.contains(address)) {
    rules_.flag(Hazard::kOverlap, to_hex(address) + " was handed out twice");
    return;
  }
  LiveBlock block{.size = size, .stream = stream};
  bool accessible = true;
  const bool mapped = memory_.for_each_piece(
      address, size, [&](Mapping& mapping, PhysicalAddress physical, std::size_t piece) {
        ++mapping.live_blocks;
        accessible = accessible && mapping.is_open_to(ordinal_);
        if (block.runs.empty() || block.runs.back().end != physical) {
          block.runs.push_back({physical, physical});
        }
        block.runs.back().end += piece;
      });
  if (!mapped || !accessible) {
    rules_.flag(Hazard::kUnbacked, to_hex(address) + " is not wholly mapped and accessible");
  }
  for (const Run& run : block.runs) check_and_claim(run, address, stream);
  block.work.add(timeline_.launch(stream));
  blocks_.emplace(address, std::move(block));
}

void BlockWatch::check_and_claim(const Run& run, Address address, StreamId stream) {
  auto extent = extents_.upper_bound(run.begin);
  if (extent != extents_.begin() && std::prev(extent)->second.end > run.begin) --extent;
  for (; extent != extents_.end() && extent->first < run.end; ++extent) {
    if (extent->second.live) {
      rules_.flag(Hazard::kOverlap, to_hex(address) + " shares memory with a live block");
      break;
    }
    if (!timeline_.is_ordered_after(stream, extent->second.work)) {
      rules_.flag(Hazard::kUnorderedReuse,
                  to_hex(address) + " is not ordered after another stream's use of its memory");
      break;
    }
  }
  overwrite(run, {.end = run.end, .live = true});
}

void BlockWatch::use(Address address, StreamId stream) {
  const auto block = blocks_.find(address);
  if (block != blocks_.end()) block->second.work.add(timeline_.launch(stream));
}

void BlockWatch::end(Address address) {
  auto node = blocks_.extract(address);
  if (node.empty()) return;
  LiveBlock& block = node.mapped();
  if (block.stream) block.work.add(timeline_.launch(*block.stream));
  memory_.for_each_piece(address, block.size, [&](Mapping& mapping, PhysicalAddress, std::size_t) {
    if (mapping.live_blocks > 0) --mapping.live_blocks;
    timeline_.drop_proven(mapping.work);
    mapping.work.add(block.work);
  });
  for (const Run& run : block.runs) overwrite(run, {.end = run.end, .work = block.work});
}

void BlockWatch::forget_stream(StreamId stream) {
  for (auto& [address, block] : blocks_) {
    if (block.stream != stream) continue;
    block.work.add(timeline_.frontier_of(stream));
    block.stream.reset();
  }
}

void BlockWatch::overwrite(const Run& run, Extent extent) {
  const auto same = extents_.find(run.begin);
  if (same != extents_.end() && same->second.end == run.end) {
    same->second = std::move(extent);
    return;
  }
  split_at(run.begin);
  split_at(run.end);
  const auto after = extents_.erase(extents_.lower_bound(run.begin), extents_.lower_bound(run.end));
  extents_.emplace_hint(after, run.begin, std::move(extent));
}

void BlockWatch::split_at(PhysicalAddress point) {
  const auto above = extents_.lower_bound(point);
  if (above == extents_.begin()) return;
  Extent& below = std::prev(above)->second;
  if (below.end <= point) return;
  Extent upper = below;
  below.end = point;
  extents_.emplace_hint(above, point, std::move(upper));
}

}  // namespace caulk::sim
