#include "tools/trace/text/device_reader.hpp"

#include <utility>

#include "tools/trace/note_fields.hpp"
#include "tools/trace/text/note_words.hpp"

namespace caulk::trace {
namespace {

// For an event whose line holds only numbers and a pool's kind, by position.
Op read_plain(const events::Row& row, LineWords& line) {
  using enum events::Field;
  Op op{.kind = row.action};
  for (const events::Field field : row.fields) {
    if (field == kSize) op.size = line.size();
    if (field == kStream) op.stream = line.number("the stream");
    if (field == kPool) op.pool = PoolId{line.number("the pool")};
    if (field == kPoolKind) set_from_word("pool_kind", line.word("the pool's kind"), op.pool_kind);
  }
  return op;
}

Op placed(Action kind, std::size_t size, LineWords& line) {
  return {.kind = kind,
          .size = size,
          .stream = line.number_field("stream=", "the stream").value_or(0),
          .pool = PoolId{line.number_field("pool=", "the pool").value_or(0)}};
}

// A point of the clock whose op goes passes to the next op, unless that has its own.
template <typename Predicate>
void erase_ops_if(DeviceTrace& trace, Predicate is_erased) {
  ClockSampler clock;
  auto point = trace.clock.begin();
  std::size_t kept = 0;
  for (std::size_t index = 0; index < trace.ops.size(); ++index) {
    if (is_erased(trace.ops[index])) continue;
    const auto first_due = point;
    while (point != trace.clock.end() && point->first <= index) ++point;
    if (point != first_due) clock.add(kept, std::prev(point)->second);
    trace.ops[kept++] = trace.ops[index];
  }
  trace.ops.resize(kept);
  trace.clock = std::move(clock).finish();
}

}  // namespace

void DeviceReader::read(std::string_view verb, LineWords& line) {
  if (const events::Row* const row = events::find_row(&events::Row::word, verb)) {
    read_event(*row, line);
  } else if (verb == "policy") {
    builder_.trace().recorded_policy = line.word("the policy");
  } else if (verb == "layout") {
    describe_layout(line);
  } else if (verb == "segment") {
    add_segment(line);
  } else if (verb == events::kShortageWord) {
    builder_.note_shortage(notes_from_words<Shortage>(line));
  } else if (verb == "time") {
    builder_.note_time(LineWords::bounded(line.number("the time")));
  } else if (verb == "peak_overflow") {
    builder_.note_overflow(line.size());
  } else if (verb == "peak_reserved") {
    builder_.trace().stated_peak_reserved = line.size();
  } else if (verb == "wrapped") {
    builder_.trace().has_wrapped = true;
  } else if (verb == "steps") {
    builder_.note_steps(notes_from_words<StepLevels>(line));
  } else if (verb == "names_of_refusal") {
    builder_.trace().are_names_of_refusal = true;
  } else if (verb == "holder") {
    declare_holder(line);
  } else if (verb == "holds") {
    hold(line);
  } else {
    reject("{} is not an event", excerpt(verb));
  }
}

void DeviceReader::read_event(const events::Row& row, LineWords& line) {
  using enum Action;
  switch (row.action) {
    case kStart: return describe_card(line);
    case kLive:
    case kAllocate: return allocate(line, row.action == kLive);
    case kOutOfMemory: return refuse(line);
    case kFree: return free(line, State::kLive);
    case kFreePending: return free_pending(line);
    case kFreeDone: return free(line, State::kPending);
    case kRecordStream: {
      const BlockNumber block = find_block(line, State::kLive)->second.block;
      return add({.kind = kRecordStream, .block = block, .stream = line.number("the stream")});
    }
    case kEmptyCache:
      return add({.kind = line.flag("inferred") ? kInferredEmptyCache : kEmptyCache});
    case kMemoryObtained:
    case kMemoryReleased: return builder_.add(memory(row.action, line));
    case kMark: return builder_.mark(texts_.add(line.text("the mark's name")));
    default: return add(read_plain(row, line));
  }
}

void DeviceReader::describe_card(LineWords& line) {
  DeviceTrace& trace = builder_.trace();
  // The simulated device reports any size at all when it has no capacity.
  const std::size_t card = std::min(line.size(), kLargestNumber);
  trace.card = card;
  trace.room_at_start = std::nullopt;
  if (!line.flag("room=unknown")) trace.room_at_start = line.size_field("room=").value_or(card);
}

void DeviceReader::refuse(LineWords& line) {
  const Op op = request(Action::kOutOfMemory, line);
  const std::optional<std::size_t> room = line.size_field("room=");
  line.finish();
  builder_.refuse(op, room);
}

DeviceTrace DeviceReader::finish() && {
  DeviceTrace trace = std::move(builder_).finish();
  // The trace says when these blocks came back, so the replay must not wait for them again.
  erase_ops_if(trace, [&](const Op& op) {
    return op.kind == Action::kRecordStream && timed_.contains(op.block);
  });
  if (trace.layout) std::ranges::sort(trace.layout->segments, {}, &Segment::address);
  return trace;
}

Op DeviceReader::request(Action kind, LineWords& line) {
  Op op = placed(kind, line.size(), line);
  lifetimes_.check(op);
  if (const std::optional<std::uint64_t> number = line.number_field("stack=", "the stack")) {
    const auto stack = stacks_.find(*number);
    if (stack == stacks_.end()) reject("stack {} was not declared", *number);
    op.stack = stack->second;
  }
  return op;
}

void DeviceReader::allocate(LineWords& line, bool is_starting) {
  const std::string_view name = line.word("the block's name");
  Op op = request(Action::kAllocate, line);
  DeviceTrace& trace = builder_.trace();
  if (trace.layout)
    op.address = Address{LineWords::bounded(to_number(name, "after 'layout', a block's name"))};
  const std::optional<std::size_t> rounded = line.size_field("block=");
  // A bad last line is passed over, so it must leave no mark.
  line.finish();
  const auto [named, is_new] = names_.try_emplace(absl::string_view(name.data(), name.size()));
  if (!is_new) reject("block {} is already live", excerpt(name));
  const BlockNumber block = named->second.block = builder_.allocate(op);
  if (is_starting && block == trace.starting_blocks) ++trace.starting_blocks;
  if (rounded) layout().block_sizes[block] = *rounded;
}

DeviceReader::Names::iterator DeviceReader::find_block(LineWords& line, State state) {
  const std::string_view name = line.word("the block's name");
  const auto named = names_.find(absl::string_view(name.data(), name.size()));
  if (named == names_.end() || named->second.state != state) {
    reject("block {} is not {}", excerpt(name), state == State::kLive ? "live" : "pending");
  }
  return named;
}

void DeviceReader::free(LineWords& line, State state) {
  const auto named = find_block(line, state);
  line.finish();
  builder_.free(named->second.block);
  names_.erase(named);
}

void DeviceReader::free_pending(LineWords& line) {
  Named& named = find_block(line, State::kLive)->second;
  named.state = State::kPending;
  timed_.insert(named.block);
  builder_.add({.kind = Action::kFreePending, .block = named.block});
}

void DeviceReader::add(const Op& op) {
  lifetimes_.check(op);
  builder_.add(op);
}

Op DeviceReader::memory(Action kind, LineWords& line) {
  layout();
  const Address address{LineWords::bounded(line.number("the address"))};
  Op op = placed(kind, LineWords::bounded(line.size()), line);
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

void DeviceReader::describe_layout(LineWords& line) {
  if (builder_.trace().operations > 0) reject("'layout' must come before the first request");
  Layout& described = builder_.trace().layout.emplace();
  described.is_modelled = line.flag("modelled");
  described.range_spacing = line.size_field("range_spacing=").value_or(kUnlimited);
}

void DeviceReader::add_segment(LineWords& line) {
  Segment segment = segment_of(memory(Action::kMemoryObtained, line));
  lifetimes_.check({.pool = segment.pool});
  const std::uint64_t base =
      line.number_field("range=", "the range").value_or(raw(segment.address));
  segment.range_base = std::min(segment.address, Address{base});
  layout().segments.push_back(segment);
}

void DeviceReader::declare_holder(LineWords& line) {
  const std::uint64_t number = line.number("the holder");
  auto holder = notes_from_words<NamedHolder>(line);
  std::vector<NamedHolder>& holders = builder_.trace().holders;
  if (!holders_.try_emplace(number, holders.size()).second)
    reject("holder {} already exists", number);
  holders.push_back(std::move(holder));
}

void DeviceReader::hold(LineWords& line) {
  const std::uint64_t number = line.number("the holder");
  const auto holder = holders_.find(number);
  if (holder == holders_.end()) reject("holder {} was not declared", number);
  const BlockNumber block = find_block(line, State::kLive)->second.block;
  line.finish();
  builder_.trace().holder_of[block] = holder->second;
}

}  // namespace caulk::trace
