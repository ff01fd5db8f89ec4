#include "tools/diagnose/history/evidence/lifetimes.hpp"

#include <algorithm>

#include "tools/diagnose/moment/arithmetic.hpp"

namespace caulk::diagnose {

Lifetimes::Lifetimes(const trace::DeviceTrace& device) {
  blocks.reserve(device.blocks);
  live.reserve(device.ops.size() + 1);
  std::size_t reserved = 0;
  if (device.layout) {
    for (const trace::Segment& segment : device.layout->segments) reserved += segment.size;
  }
  peak_reserved = reserved;
  std::size_t requested = 0;
  for (std::size_t moment = 0; moment < device.ops.size(); ++moment) {
    const trace::Op& op = device.ops[moment];
    live.push_back(requested);
    if (op.kind == Action::kAllocate) {
      blocks.push_back({moment, kNever, op.size, op.stack});
      requested += op.size;
      if (op.block < device.starting_blocks) begin = moment + 1;
    } else if (op.kind == Action::kFree) {
      blocks[op.block].died = moment;
      requested -= blocks[op.block].size;
    } else if (op.kind == Action::kMemoryObtained) {
      reserved += op.size;
      if (reserved >= peak_reserved) fullest = moment;
      peak_reserved = std::max(peak_reserved, reserved);
    } else if (op.kind == Action::kMemoryReleased) {
      reserved = minus(reserved, op.size);
    }
  }
  live.push_back(requested);
  fullest = std::max(fullest, begin);
}

}  // namespace caulk::diagnose
