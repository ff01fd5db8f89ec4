#include "tools/trace/text/device_reader.hpp"

#include <utility>

namespace caulk::trace {
namespace {

PoolKind pool_kind_named(std::string_view name) {
  if (name == "private") return PoolKind::kPrivate;
  if (name == "graph") return PoolKind::kGraph;
  if (name == "registered") return PoolKind::kRegistered;
  reject("a pool is private, graph or registered, not {}", excerpt(name));
}

Op placed(OpKind kind, std::size_t size, Words& line) {
  return {.kind = kind,
          .size = size,
          .stream = line.number_field("stream=", "the stream").value_or(0),
          .pool = PoolId{line.number_field("pool=", "the pool").value_or(0)}};
}

}  // namespace

void DeviceReader::read(std::string_view verb, Words& line) {
  if (verb == "alloc" || verb == "live") return allocate(line, verb == "live");
  if (verb == "free") return free(line, State::kLive);
  if (verb == "free_pending") return free_pending(line);
  if (verb == "free_done") return free(line, State::kPending);
  if (verb == "obtain") return builder_.add(memory(OpKind::kMemoryObtained, line));
  if (verb == "release") return builder_.add(memory(OpKind::kMemoryReleased, line));
  if (verb == "mark") return builder_.mark(texts_.add(line.text("the mark's name")));
  read_rare(verb, line);
}

void DeviceReader::read_rare(std::string_view verb, Words& line) {
  using enum OpKind;
  const auto pool = [&] { return PoolId{line.number("the pool")}; };
  DeviceTrace& trace = builder_.trace();
  if (verb == "oom") {
    const Op op = request(kRefused, line);
    const std::optional<std::size_t> room = line.size_field("room=");
    line.finish();
    builder_.refuse(op, room);
  } else if (verb == "record_stream") {
    const BlockNumber block = find_block(line, State::kLive)->second.block;
    add({.kind = kRecordStream, .block = block, .stream = line.number("the stream")});
  } else if (verb == "retire_stream") {
    add({.kind = kRetireStream, .stream = line.number("the stream")});
  } else if (verb == "empty_cache") {
    add({.kind = line.flag("inferred") ? kInferredEmptyCache : kEmptyCache});
  } else if (verb == "pool") {
    const PoolId id = pool();
    add({.kind = kCreatePool,
         .pool_kind = pool_kind_named(line.word("the pool's kind")),
         .pool = id});
  } else if (verb == "release_pool") {
    add({.kind = kReleasePool, .pool = pool()});
  } else if (verb == "begin_capture") {
    add({.kind = kBeginCapture, .pool = pool()});
  } else if (verb == "end_capture") {
    add({.kind = kEndCapture, .pool = pool()});
  } else if (verb == "limit") {
    add({.kind = kSetLimit, .size = line.size()});
  } else if (verb == "card") {
    // The simulated device reports any size at all when it has no capacity.
    const std::size_t card = std::min(line.size(), kLargestNumber);
    trace.card = card;
    trace.room_at_start = std::nullopt;
    if (!line.flag("room=unknown")) trace.room_at_start = line.size_field("room=").value_or(card);
  } else if (verb == "policy") {
    trace.recorded_policy = line.word("the policy");
  } else if (verb == "layout") {
    describe_layout(line);
  } else if (verb == "segment") {
    add_segment(line);
  } else {
    reject("{} is not an event", excerpt(verb));
  }
}

DeviceTrace DeviceReader::finish() && {
  DeviceTrace& trace = builder_.trace();
  // The trace says when these blocks came back, so the replay must not wait for them again.
  std::erase_if(trace.ops, [&](const Op& op) {
    return op.kind == OpKind::kRecordStream && timed_.contains(op.block);
  });
  if (trace.layout) std::ranges::sort(trace.layout->segments, {}, &Segment::address);
  return std::move(builder_).finish();
}

Op DeviceReader::request(OpKind kind, Words& line) {
  Op op = placed(kind, line.size(), line);
  lifetimes_.check(op);
  if (const std::optional<std::uint64_t> number = line.number_field("stack=", "the stack")) {
    const auto stack = stacks_.find(*number);
    if (stack == stacks_.end()) reject("stack {} was not declared", *number);
    op.stack = stack->second;
  }
  return op;
}

void DeviceReader::allocate(Words& line, bool is_starting) {
  const std::string_view name = line.word("the block's name");
  Op op = request(OpKind::kAllocate, line);
  DeviceTrace& trace = builder_.trace();
  if (trace.layout)
    op.address = Address{Words::bounded(to_number(name, "after 'layout', a block's name"))};
  const std::optional<std::size_t> rounded = line.size_field("block=");
  // A bad last line is passed over, so it must leave no mark.
  line.finish();
  const auto [named, is_new] = names_.try_emplace(absl::string_view(name.data(), name.size()));
  if (!is_new) reject("block {} is already live", excerpt(name));
  const BlockNumber block = named->second.block = builder_.allocate(op);
  if (is_starting && block == trace.starting_blocks) ++trace.starting_blocks;
  if (rounded) layout().block_sizes[block] = *rounded;
}

DeviceReader::Names::iterator DeviceReader::find_block(Words& line, State state) {
  const std::string_view name = line.word("the block's name");
  const auto named = names_.find(absl::string_view(name.data(), name.size()));
  if (named == names_.end() || named->second.state != state) {
    reject("block {} is not {}", excerpt(name), state == State::kLive ? "live" : "pending");
  }
  return named;
}

void DeviceReader::free(Words& line, State state) {
  const auto named = find_block(line, state);
  line.finish();
  builder_.free(named->second.block);
  names_.erase(named);
}

void DeviceReader::free_pending(Words& line) {
  Named& named = find_block(line, State::kLive)->second;
  named.state = State::kPending;
  timed_.insert(named.block);
  builder_.add({.kind = OpKind::kFreePending, .block = named.block});
}

void DeviceReader::add(const Op& op) {
  lifetimes_.check(op);
  builder_.add(op);
}

Op DeviceReader::memory(OpKind kind, Words& line) {
  layout();
  const Address address{Words::bounded(line.number("the address"))};
  Op op = placed(kind, Words::bounded(line.size()), line);
  op.address = address;
  op.is_small = line.flag("small");
  op.is_expandable = line.flag("pages");
  return op;
}

Layout& DeviceReader::layout() {
  std::optional<Layout>& known = builder_.trace().layout;
  if (!known) reject("this needs a 'layout' line before it");
  return *known;
}

void DeviceReader::describe_layout(Words& line) {
  if (builder_.trace().operations > 0) reject("'layout' must come before the first request");
  Layout& described = builder_.trace().layout.emplace();
  described.is_modelled = line.flag("modelled");
  described.range_spacing = line.size_field("range_spacing=").value_or(kUnlimited);
}

void DeviceReader::add_segment(Words& line) {
  Segment segment = segment_of(memory(OpKind::kMemoryObtained, line));
  lifetimes_.check({.pool = segment.pool});
  const std::uint64_t base =
      line.number_field("range=", "the range").value_or(raw(segment.address));
  segment.range_base = std::min(segment.address, Address{base});
  layout().segments.push_back(segment);
}

}  // namespace caulk::trace
