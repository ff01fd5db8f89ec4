#include "tools/replay/rerecord.hpp"

#include <algorithm>
#include <utility>

#include "tools/trace/builder.hpp"
#include "tools/trace/segment_map.hpp"

namespace caulk::replay {
namespace {

using trace::DeviceTrace;
using trace::Op;

// Simulated addresses are too large for memory_viz, which adds them as JavaScript numbers.
void lower_addresses(std::vector<Op>& ops) {
  const auto has_address = [](const Op& op) { return op.address != Address{}; };
  std::size_t lowest = kUnlimited;
  for (const Op& op : ops) {
    if (has_address(op)) lowest = std::min(lowest, raw(op.address));
  }
  for (Op& op : ops) {
    if (has_address(op)) op.address = op.address - lowest + kTiB;
  }
}

class Rerecorder {
 public:
  Rerecorder(const DeviceTrace& trace, const PolicySpec& policy, Conditions conditions,
             bool keeps_refusals)
      : trace_(trace),
        conditions_{conditions.capacity, conditions.empty_cache, /*watch_hazards=*/false},
        keeps_refusals_(keeps_refusals),
        policy_(policy.make(device_)),
        numbers_(trace.blocks) {
    DeviceTrace& made = builder_.trace();
    made.recorded_policy = policy.name;
    made.card = trace.card;
    made.room_at_start = trace.room_at_start;
    made.starting_blocks = trace.starting_blocks;
    made.has_wrapped = trace.has_wrapped;
    made.steps = trace.steps;
    made.holders = trace.holders;
    made.are_names_of_refusal = trace.are_names_of_refusal;
    made.layout.emplace().is_modelled = true;
    policy_->watch([this](const MemoryChange& change) { note(change); });
  }

  // False if a request failed that the program could not do without.
  bool run() {
    auto time = trace_.clock.begin();
    for (std::size_t index = 0; index < trace_.ops.size(); ++index) {
      if (time != trace_.clock.end() && time->first == index) builder_.note_time((time++)->second);
      if (!follow(trace_.ops[index])) return false;
    }
    return true;
  }

  DeviceTrace finish() && {
    policy_->watch(nullptr);
    builder_.note_overflow(keeps_refusals_ ? trace_.peak_overflow : policy_->usage().peak_overflow);
    // What the recording states is true only of the run as it was.
    if (keeps_refusals_) {
      builder_.trace().stated_peak_reserved = trace_.stated_peak_reserved;
      builder_.trace().stated_reserved = trace_.stated_reserved;
    }
    lower_addresses(builder_.trace().ops);
    return std::move(builder_).finish();
  }

 private:
  bool follow(Op op) {
    cause_ = op;
    op.address = {};
    switch (op.kind) {
      case Action::kAllocate: return allocate(op);
      case Action::kOutOfMemory: refuse(op); break;
      case Action::kFree:
        builder_.free(numbers_[op.block]);
        player_.play(op);
        break;
      case Action::kOverflow:
      case Action::kMemoryObtained:
      case Action::kMemoryReleased: break;
      default:
        player_.play(op);
        if (op.kind == Action::kFreePending || op.kind == Action::kRecordStream)
          op.block = numbers_[op.block];
        builder_.add(op);
    }
    return true;
  }

  bool allocate(Op op) {
    if (!player_.play(op)) {
      add_new_refusal(op);
      return false;
    }
    op.address = player_.address_of(op.block).value_or(Address{});
    numbers_[op.block] = builder_.allocate(op);
    if (const auto holder = trace_.holder_of.find(op.block); holder != trace_.holder_of.end())
      builder_.trace().holder_of[numbers_[op.block]] = holder->second;
    return true;
  }

  void refuse(Op op) {
    if (keeps_refusals_) return keep_refusal(op);
    const std::optional<Address> address = ask(*policy_, op);
    if (!address) return add_new_refusal(op);
    op.address = *address;
    builder_.free(builder_.allocate(op));
    policy_->free(*address);
  }

  void keep_refusal(const Op& op) {
    // An allocator empties its cache before it gives up.
    policy_->empty_cache();
    builder_.refuse(op, trace_.rooms[op.refusal]);
    if (const auto recorded = trace_.shortages.find(op.refusal); recorded != trace_.shortages.end())
      builder_.note_shortage(recorded->second);
  }

  void add_new_refusal(const Op& op) {
    builder_.refuse(op, room());
    std::optional<Shortage> shortage = policy_->take_shortage();
    if (!shortage) return;
    // The simulated device is only the allocator's room. The rest of the card was held outside it.
    shortage->device_total = std::max(shortage->device_total, trace_.card.value_or(0));
    builder_.note_shortage(*shortage);
  }

  std::optional<std::size_t> room() const {
    return conditions_.capacity == kUnlimited ? std::nullopt : std::optional(conditions_.capacity);
  }

  void note(const MemoryChange& change) {
    builder_.add({.kind = change.is_obtained ? Action::kMemoryObtained : Action::kMemoryReleased,
                  .is_small = change.is_obtained && change.is_small,
                  .is_expandable = change.is_pages,
                  .size = change.size,
                  .stream = change.is_obtained ? cause_.stream : owner_of(change.address).stream,
                  .pool = change.is_obtained ? cause_.pool : PoolId::kDefault,
                  .address = change.address});
    if (change.is_obtained) held_.add(segment_of(builder_.trace().ops.back()));
  }

  trace::Segment owner_of(Address address) const {
    const trace::Segment* const segment = held_.find(address);
    return segment != nullptr ? *segment : trace::Segment{};
  }

  const DeviceTrace& trace_;
  const Conditions conditions_;
  const bool keeps_refusals_;
  trace::Builder builder_{trace_.device};
  trace::SegmentMap held_;
  Op cause_;
  const std::shared_ptr<SimulatedDevice> device_ =
      SimulatedDevice::create({.ordinal = trace_.device, .capacity = conditions_.capacity});
  const std::unique_ptr<Policy> policy_;
  Player player_{trace_, *device_, *policy_, conditions_};
  // The new number of each block.
  std::vector<trace::BlockNumber> numbers_;
};

}  // namespace

Rerecording rerecord(const DeviceTrace& trace, const PolicySpec& policy,
                     const Conditions& conditions) {
  Rerecorder recorder(trace, policy, conditions, /*keeps_refusals=*/false);
  const bool is_whole = recorder.run();
  return {std::move(recorder).finish(), is_whole};
}

void ensure_layout(DeviceTrace& trace) {
  if (trace.layout) return;
  const PolicySpec policy = parse_policy(trace.recorded_policy);
  const std::size_t room =
      trace.room_at_first_refusal().value_or(trace.room_at_start.value_or(kUnlimited));
  // The recording got through, so if the model does not, it needs more room or fewer settings.
  for (const auto& [spec, capacity] : {std::pair(policy, room), std::pair(policy, kUnlimited),
                                       std::pair(parse_policy("pytorch"), kUnlimited)}) {
    Rerecorder recorder(trace, spec, {capacity}, /*keeps_refusals=*/true);
    if (!recorder.run()) continue;
    DeviceTrace made = std::move(recorder).finish();
    made.recorded_policy = policy.name;
    trace = std::move(made);
    return;
  }
  trace = rerecord(trace, policy, {room}).trace;
}

}  // namespace caulk::replay
