#include "tools/trace/snapshot/folder.hpp"

#include "tools/trace/builder.hpp"

namespace caulk::trace {
namespace {

// Other actions, such as `snapshot` and `annotate`, change no memory.
std::optional<SnapshotEvent> event_named(std::string_view action) {
  using enum EventKind;
  static constexpr std::array<std::pair<std::string_view, EventKind>, 9> kActions = {{
      {"alloc", kAlloc},
      {"free_requested", kFreeRequested},
      {"free_completed", kFreeCompleted},
      {"free", kFreeCompleted},
      {"segment_alloc", kSegmentAlloc},
      {"segment_free", kSegmentFree},
      {"segment_map", kSegmentMap},
      {"segment_unmap", kSegmentUnmap},
      {"oom", kOom},
  }};
  for (const auto& [name, kind] : kActions) {
    if (name == action) return SnapshotEvent{.kind = kind};
  }
  for (const auto& [name, kind] : kExtraActions) {
    if (name == action) return SnapshotEvent{.kind = kExtra, .extra = kind};
  }
  return std::nullopt;
}

}  // namespace

std::uint64_t stream_of(const Record& record) {
  return static_cast<std::uint64_t>(record.find_integer("stream").value_or(0));
}

std::optional<Value> SnapshotFolder::fold(Value dict) {
  const Record record(tree_, dict, "event", events_seen_);
  if (record.has("action")) return fold_event(record);
  if (record.has("filename"))
    return fold_frame(Record(tree_, dict, "a frame near event", events_seen_));
  if (record.has("stage")) return fold_annotation(Record(tree_, dict, "annotation", marks.size()));
  if (record["frames"].kind == Kind::kList)
    stack_of(Record(tree_, dict, "a block or segment before event", events_seen_));
  return std::nullopt;
}

Value SnapshotFolder::fold_frame(const Record& frame) {
  const auto line =
      static_cast<std::uint32_t>(std::max<std::int64_t>(frame.find_integer("line").value_or(0), 0));
  const FrameId id =
      stacks_.add_frame({frame.text("filename"), frame.find_text("name").value_or(""), line});
  return {Kind::kFrame, index_of(id)};
}

Value SnapshotFolder::fold_event(const Record& record) {
  if (events_seen_++ == 0) has_compile_context = record.has("compile_context");
  const StackId stack = stack_of(record);
  const std::optional<PoolId> pool = pool_of(record, "pool_id");
  std::optional<SnapshotEvent> event = event_named(record.text("action"));
  if (!event) return {Kind::kDropped};

  event->stack = stack;
  event->has_pool = pool.has_value();
  event->pool = pool.value_or(PoolId::kDefault);
  event->stream = stream_of(record);
  event->time = record.find_integer("time_us").value_or(0);
  const bool is_limit = event->kind == EventKind::kExtra && event->extra == OpKind::kSetLimit;
  event->size = is_limit ? static_cast<std::size_t>(record.find_integer("size").value_or(-1))
                         : record.size("size");
  if (event->kind != EventKind::kOom) {
    event->address = Address{record.size("addr")};
  } else if (record.has("room")) {
    event->address = Address{record.size("room")};
    event->room = event->address == Address{} ? Room::kUnknown : Room::kTotal;
  } else if (record.has("device_free")) {
    event->address = Address{record.size("device_free")};
    event->room = Room::kDeviceFree;
  }
  events.push_back(*event);
  return {Kind::kEvent, events.size() - 1};
}

Value SnapshotFolder::fold_annotation(const Record& annotation) {
  if (annotation.find_text("stage") == "START") {
    const int device = checked_device(annotation.find_size("device").value_or(0));
    marks.emplace_back(device, Mark{annotation.find_integer("time_us").value_or(0),
                                    stacks_.texts.add(annotation.find_text("name").value_or(""))});
  }
  return {Kind::kDropped};
}

StackId SnapshotFolder::stack_of(const Record& record) {
  const Value list = record["frames"];
  if (list.kind == Kind::kNone) return StackId::kNone;
  if (list.kind == Kind::kStack) return static_cast<StackId>(list.bits);
  frames_.clear();
  for (const Value item : record.list("frames")) {
    const Value frame = tree_.current(item);
    if (frame.kind != Kind::kFrame) record.fail("frames", "holds something other than frames");
    frames_.push_back(static_cast<FrameId>(frame.bits));
  }
  const StackId stack = stacks_.add(frames_);
  tree_.fold(list, {Kind::kStack, index_of(stack)});
  return stack;
}

// PyTorch names a graph's own pool (n, 0), and a user's (0, n).
std::optional<PoolId> SnapshotFolder::pool_of(const Record& record, std::string_view key) {
  const Value pair = record[key];
  if (pair.kind == Kind::kNone) return std::nullopt;
  if (pair.kind == Kind::kPool) return PoolId{pair.bits};
  const std::span<const Value> id = record.list(key);
  if (id.size() != 2 || id[0].kind != Kind::kInteger || id[1].kind != Kind::kInteger) {
    record.fail(key, "is not a pair");
  }
  PoolId pool = PoolId::kDefault;
  if (id[0].bits != 0 || id[1].bits != 0) {
    pool =
        pool_ids_.try_emplace({id[0].bits, id[1].bits}, PoolId{pool_ids_.size() + 1}).first->second;
    pools[pool] = id[0].bits != 0 ? PoolKind::kGraph : PoolKind::kPrivate;
    if (pools.size() > kMostPools) reject("there are over {} pools", kMostPools);
  }
  tree_.fold(pair, {Kind::kPool, index_of(pool)});
  return pool;
}

}  // namespace caulk::trace
