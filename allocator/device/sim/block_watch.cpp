#include "allocator/device/sim/block_watch.hpp"

#include "allocator/base/text.hpp"

namespace caulk::sim {

void BlockWatch::begin(Address address, std::size_t size, StreamId stream) {
  const auto [entry, is_new] = blocks_.try_emplace(address, LiveBlock{size, stream});
  if (!is_new) {
    rules_.flag(Hazard::kOverlap, to_hex(address) + " was handed out twice");
    return;
  }
  LiveBlock& block = entry->second;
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
  for (const PhysicalRun& run : block.runs) {
    if (!claim(run)) {
      rules_.flag(Hazard::kOverlap, to_hex(address) + " shares memory with a live block");
    } else if (!last_users_.come_before(run, stream)) {
      rules_.flag(Hazard::kUnorderedReuse,
                  to_hex(address) + " is not ordered after another stream's use of its memory");
    }
  }
  block.work.add(timeline_.launch(stream));
}

bool BlockWatch::claim(const PhysicalRun& run) {
  const auto [entry, is_new] = live_runs_.emplace(run.begin, run.end);
  const auto above = std::next(entry);
  return is_new && (above == live_runs_.end() || above->first >= run.end) &&
         (entry == live_runs_.begin() || std::prev(entry)->second <= run.begin);
}

void BlockWatch::use(Address address, StreamId stream) {
  const auto block = blocks_.find(address);
  if (block != blocks_.end()) block->second.work.add(timeline_.launch(stream));
}

void BlockWatch::end(Address address) {
  const auto entry = blocks_.find(address);
  if (entry == blocks_.end()) return;
  LiveBlock& block = entry->second;
  if (block.stream) block.work.add(timeline_.launch(*block.stream));
  memory_.for_each_piece(address, block.size, [&](Mapping& mapping, PhysicalAddress, std::size_t) {
    if (mapping.live_blocks > 0) --mapping.live_blocks;
    mapping.work.add(block.work);
    if (mapping.work.size() > 1) timeline_.drop_proven(mapping.work);
  });
  for (const PhysicalRun& run : block.runs) {
    live_runs_.erase(run.begin);
    last_users_.set(run, block.work);
  }
  blocks_.erase(entry);
}

void BlockWatch::forget_stream(StreamId stream) {
  for (auto& [address, block] : blocks_) {
    if (block.stream != stream) continue;
    block.work.add(timeline_.frontier_of(stream));
    block.stream.reset();
  }
}

}  // namespace caulk::sim
