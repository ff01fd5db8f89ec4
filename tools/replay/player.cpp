#include "tools/replay/player.hpp"

#include <algorithm>

#include "tools/trace/limits.hpp"

namespace caulk::replay {

using trace::Op;

Stream stream_for(std::uint64_t recorded) {
  const bool is_special = recorded != 0 && recorded <= Stream::per_thread().handle();
  return Stream::from_handle(is_special ? recorded << 62 : recorded);
}

std::optional<Address> ask(Policy& policy, const Op& request) {
  if (request.size > trace::kMostLiveBytes) return std::nullopt;
  return policy.allocate(request.size, stream_for(request.stream), request.pool);
}

Player::Player(const trace::DeviceTrace& trace, SimulatedDevice& device, Policy& policy,
               const Conditions& conditions)
    : device_(device), policy_(policy), conditions_(conditions), blocks_(trace.blocks) {}

bool Player::play(const Op& op) {
  switch (op.kind) {
    case Action::kAllocate: blocks_.at(op.block) = request(op); break;
    case Action::kOutOfMemory: free(request(op)); break;
    case Action::kFree: free(blocks_.at(op.block)); break;
    case Action::kRecordStream: record_stream(blocks_.at(op.block), stream_for(op.stream)); break;
    case Action::kEmptyCache:
      if (conditions_.empty_cache != EmptyCache::kIgnore) policy_.empty_cache();
      break;
    case Action::kInferredEmptyCache:
      if (conditions_.empty_cache == EmptyCache::kKeep) policy_.empty_cache();
      break;
    case Action::kEmptyReleasedPools: policy_.empty_released_pools(); break;
    case Action::kUsePages: policy_.set_backing(BackingKind::kPages); break;
    case Action::kUseSegments: policy_.set_backing(BackingKind::kSegments); break;
    case Action::kRetireStream: policy_.retire_stream(stream_for(op.stream)); break;
    case Action::kCreatePool: policy_.create_pool(op.pool, op.pool_kind); break;
    case Action::kReleasePool: policy_.release_pool(op.pool); break;
    case Action::kBeginCapture: policy_.begin_capture(op.pool); break;
    case Action::kEndCapture: policy_.end_capture(op.pool); break;
    case Action::kSetLimit:
      if (!conditions_.finds_need) policy_.set_limit(op.size);
      break;
    // See `is_played`.
    case Action::kMemoryObtained:
    case Action::kMemoryReleased:
    case Action::kFreePending:
    case Action::kMark:
    case Action::kOverflow:
    case Action::kStart:
    case Action::kLive:
    case Action::kFreeDone: break;
  }
  return !failure_;
}

void Player::adopt(const Op& op, Address address) {
  begin(blocks_.at(op.block) = {address, op.size, stream_for(op.stream)});
}

Player::Held Player::request(const Op& op) {
  ++operations_;
  const Held block{ask(policy_, op), op.size, stream_for(op.stream)};
  if (block.address) {
    begin(block);
  } else {
    const Usage usage = policy_.usage();
    failure_ = {operations_, op.size, usage.allocated.current, usage.reserved.current,
                device_.peek_memory().free};
  }
  return block;
}

void Player::begin(const Held& block) {
  if (!block.address) return;
  if (conditions_.watch_hazards) {
    device_.begin_block(*block.address, block.size, block.stream);
  } else {
    device_.launch(block.stream);
  }
}

void Player::free(const Held& block) {
  if (!block.address) return;
  ++operations_;
  if (conditions_.watch_hazards) {
    device_.end_block(*block.address);
  } else {
    device_.launch(block.stream);
  }
  policy_.free(*block.address);
}

void Player::record_stream(const Held& block, Stream stream) {
  if (!block.address) return;
  device_.launch(stream);
  if (conditions_.watch_hazards) device_.use_block(*block.address, stream);
  policy_.record_stream(*block.address, stream);
}

Outcome Player::outcome() const {
  const Usage usage = policy_.usage();
  return {.failure = failure_,
          .peak_allocated = usage.allocated.peak,
          .peak_reserved = usage.reserved.peak,
          .device = device_.report(),
          .peak_overflow = usage.peak_overflow,
          .share_in_overflow = static_cast<double>(usage.operations_in_overflow) /
                               static_cast<double>(std::max<std::size_t>(operations_, 1)),
          .like_capacities = usage.like_capacities};
}

Outcome replay(const trace::DeviceTrace& trace, const PolicySpec& policy,
               const Conditions& conditions) {
  // No replay captures on the device. One that only finds a need can skip the questions about that,
  // which go to every stream at every miss.
  const std::shared_ptr<SimulatedDevice> device =
      SimulatedDevice::create({.ordinal = trace.device,
                               .capacity = conditions.capacity,
                               .can_capture = !conditions.finds_need});
  const std::unique_ptr<Policy> instance = policy.make(device);
  Player player(trace, *device, *instance, conditions);
  const auto ops = std::span(trace.ops).first(std::min(trace.ops.size(), conditions.most_ops));
  // A refusal takes as long as the heap is large. What an early one did to the cache is soon
  // undone, so only the last few are worth that.
  constexpr std::ptrdiff_t kRefusalsWorthReplaying = 64;
  std::ptrdiff_t refusals_left =
      conditions.finds_need ? std::ranges::count(ops, Action::kOutOfMemory, &Op::kind) : 0;
  for (std::size_t i = 0; i < ops.size(); ++i) {
    Op op = ops[i];
    const bool is_refusal = op.kind == Action::kOutOfMemory;
    if (is_refusal && refusals_left-- > kRefusalsWorthReplaying) continue;
    if (is_refusal && i + 1 == ops.size()) op.size += conditions.added_to_last_request;
    if (player.play(op)) continue;
    if (!conditions.finds_need || !is_refusal || i + 1 == conditions.most_ops) break;
    player.forget_failure();
  }
  return player.outcome();
}

}  // namespace caulk::replay
