#include "tools/replay/verify.hpp"

#include <algorithm>
#include <map>

#include "tools/replay/player.hpp"
#include "tools/replay/pytorch/pytorch_policy.hpp"
#include "tools/trace/reject.hpp"

namespace caulk::replay {
namespace {

using trace::Op;

// Events give only the size requested, but a large block keeps a rest of up to 1 MiB that was too
// small to split off. The rest shows where the next block is known to begin.
std::vector<std::size_t> room_above_starting_blocks(const trace::DeviceTrace& trace) {
  std::vector<std::size_t> room(trace.starting_blocks, kUnlimited);
  std::vector<Address> addresses;
  std::map<Address, trace::BlockNumber> still_live;
  for (const Op& op : trace.ops) {
    const bool is_starting = op.block < trace.starting_blocks;
    if (op.kind == Action::kFree && is_starting) still_live.erase(addresses.at(op.block));
    if (op.kind != Action::kAllocate) continue;
    if (const auto above = still_live.lower_bound(op.address); above != still_live.begin()) {
      const auto& [address, block] = *std::prev(above);
      room.at(block) = std::min(room.at(block), op.address - address);
    }
    if (is_starting) {
      still_live[op.address] = op.block;
      addresses.push_back(op.address);
    }
  }
  return room;
}

class Verifier {
 public:
  Verifier(const trace::DeviceTrace& trace, const trace::Layout& layout,
           const pytorch::Settings& settings)
      : trace_(trace), layout_(layout), model_(device_, settings) {}

  Result run() {
    for (const Op& op : trace_.ops) {
      if (op.kind == Action::kCreatePool) player_.play(op);
    }
    for (const trace::Segment& segment : layout_.segments) {
      model_.adopt_segment(segment, stream_for(segment.stream));
    }
    for (const Op& op : trace_.ops) {
      if (!follow(op)) break;
    }
    placements_.total = trace_.blocks - trace_.starting_blocks;
    return {.policy = {}, .outcome = player_.outcome(), .least = {}, .placements = placements_};
  }

 private:
  // The driver's side is taken from the record: which addresses it gave, and when it ran short.
  bool follow(const Op& op) {
    switch (op.kind) {
      case Action::kAllocate:
        if (op.block >= trace_.starting_blocks) return place(op);
        adopt(op);
        break;
      case Action::kFree: player_.play(op); break;
      case Action::kMemoryObtained: device_->place_next_at(op.address); break;
      case Action::kMemoryReleased: model_.release_range(op.address, op.size); break;
      default: break;
    }
    return true;
  }

  void adopt(const Op& op) {
    const auto known = layout_.block_sizes.find(op.block);
    const std::size_t size = known != layout_.block_sizes.end()
                                 ? known->second
                                 : model_.size_taken(op.size, op.address, room_above_.at(op.block));
    if (size >= op.size && model_.adopt_block(op.address, size)) player_.adopt(op, op.address);
  }

  bool place(const Op& op) {
    const bool fits = player_.play(op);
    device_->place_next_at(std::nullopt);
    const Address placed = player_.address_of(op.block).value_or(Address{});
    if (placed == op.address) {
      ++placements_.matched;
    } else if (!placements_.first_mismatch) {
      placements_.first_mismatch = {op.block - trace_.starting_blocks + 1, op.address, placed};
    }
    return fits;
  }

  const trace::DeviceTrace& trace_;
  const trace::Layout& layout_;
  const std::vector<std::size_t> room_above_ = room_above_starting_blocks(trace_);
  const std::shared_ptr<SimulatedDevice> device_ =
      SimulatedDevice::create({.ordinal = trace_.device});
  pytorch::PytorchPolicy model_;
  Player player_{trace_, *device_, model_, {}};
  Placements placements_;
};

}  // namespace

Result verify(const trace::DeviceTrace& trace, const std::string& policy) {
  if (!trace.layout || trace.layout->is_modelled ||
      PolicyName(trace.recorded_policy).family != "pytorch") {
    reject("--verify needs a PyTorch snapshot made under PyTorch's own allocator");
  }
  const PolicyName name(policy);
  if (name.family != "pytorch") reject("--verify checks the pytorch policy, not {}", policy);

  pytorch::Settings settings = pytorch::Settings::parse(name.settings);
  settings.range_size = std::min(settings.range_size, trace.layout->range_spacing);
  Result result = Verifier(trace, *trace.layout, settings).run();

  // A snapshot does not give PyTorch's version, which decides how ties are broken.
  if (result.placements && result.placements->first_mismatch) {
    settings.prefers_oldest_segment = true;
    Result newer = Verifier(trace, *trace.layout, settings).run();
    if (newer.placements && newer.placements->matched > result.placements->matched) result = newer;
  }
  result.policy = policy;
  return result;
}

}  // namespace caulk::replay
