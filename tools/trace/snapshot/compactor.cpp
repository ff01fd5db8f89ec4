#include "tools/trace/snapshot/compactor.hpp"

#include "allocator/history/events.hpp"
#include "tools/trace/builder.hpp"
#include "tools/trace/note_fields.hpp"

namespace caulk::trace {
namespace {

// Other actions, such as `snapshot` and `annotate`, change no memory.
std::optional<SnapshotEvent> event_named(std::string_view action) {
  using events::Row;
  if (const Row* const row = events::find_row(&Row::in_snapshot, action)) {
    // The oldest snapshots have only `free`.
    return SnapshotEvent{.kind = row->action == Action::kFree ? Action::kFreeDone : row->action};
  }
  const Row* const row = events::find_row(&Row::in_snapshot_for_pages, action);
  if (row == nullptr) return std::nullopt;
  return SnapshotEvent{.kind = row->action, .is_pages = true};
}

}  // namespace

std::uint64_t stream_of(const Record& record) {
  return static_cast<std::uint64_t>(record.find_integer("stream").value_or(0));
}

std::optional<Value> SnapshotCompactor::compact(Value dict) {
  const Record record(tree_, dict, "event", events_seen_);
  if (record.has("action")) return compact_event(record);
  if (record.has("filename"))
    return compact_frame(Record(tree_, dict, "a frame near event", events_seen_));
  if (record.has("stage"))
    return compact_annotation(Record(tree_, dict, "annotation", marks.size()));
  if (record["frames"].kind == ValueKind::kList)
    stack_of(Record(tree_, dict, "a block or segment before event", events_seen_));
  return std::nullopt;
}

Value SnapshotCompactor::compact_frame(const Record& frame) {
  const auto line =
      static_cast<std::uint32_t>(std::max<std::int64_t>(frame.find_integer("line").value_or(0), 0));
  const FrameId id =
      stacks_.add_frame({frame.text("filename"), frame.find_text("name").value_or(""), line});
  return {ValueKind::kFrame, index_of(id)};
}

Value SnapshotCompactor::compact_event(const Record& record) {
  if (events_seen_++ == 0) has_compile_context = record.has("compile_context");
  const StackId stack = stack_of(record);
  const std::optional<PoolId> pool = pool_of(record, "pool_id");
  std::optional<SnapshotEvent> event = event_named(record.text("action"));
  if (!event) return {ValueKind::kDropped};

  if (event->kind == Action::kAllocate) {
    const Value label = record["user_metadata"];
    stacks_.note_label(stack, label.kind == ValueKind::kText ? tree_.text_of(label) : "");
  }
  if (event->kind == Action::kCreatePool) {
    if (const auto word = record.find_text("pool_kind"))
      set_from_word("pool_kind", *word, event->pool_kind);
  }
  event->stack = stack;
  event->has_pool = pool.has_value();
  event->pool = pool.value_or(PoolId::kDefault);
  event->stream = stream_of(record);
  event->time = record.find_integer("time_us").value_or(0);
  const bool is_limit = event->kind == Action::kSetLimit;
  event->size = is_limit ? static_cast<std::size_t>(record.find_integer("size").value_or(-1))
                         : record.size("size");
  if (event->kind != Action::kOutOfMemory) {
    event->address = Address{record.size("addr")};
  } else if (record.has("room")) {
    event->address = Address{record.size("room")};
    event->room = event->address == Address{} ? Room::kUnknown : Room::kTotal;
  } else if (record.has("device_free")) {
    event->address = Address{record.size("device_free")};
    event->room = Room::kDeviceFree;
  }
  events.push_back(*event);
  return {ValueKind::kEvent, events.size() - 1};
}

Value SnapshotCompactor::compact_annotation(const Record& annotation) {
  if (annotation.find_text("stage") == "START") {
    const int device = checked_device(annotation.find_size("device").value_or(0));
    marks.emplace_back(device, Mark{annotation.find_integer("time_us").value_or(0),
                                    stacks_.texts.add(annotation.find_text("name").value_or(""))});
  }
  return {ValueKind::kDropped};
}

StackId SnapshotCompactor::stack_of(const Record& record) {
  const Value list = record["frames"];
  if (list.kind == ValueKind::kNone) return StackId::kNone;
  if (list.kind == ValueKind::kStack) return static_cast<StackId>(list.bits);
  frames_.clear();
  for (const Value item : record.list("frames")) {
    const Value frame = tree_.current(item);
    if (frame.kind != ValueKind::kFrame) record.fail("frames", "holds something other than frames");
    frames_.push_back(static_cast<FrameId>(frame.bits));
  }
  const StackId stack = stacks_.add(frames_);
  tree_.compact(list, {ValueKind::kStack, index_of(stack)});
  return stack;
}

// PyTorch names a graph's own pool (n, 0), and a user's (0, n).
std::optional<PoolId> SnapshotCompactor::pool_of(const Record& record, std::string_view key) {
  const Value pair = record[key];
  if (pair.kind == ValueKind::kNone) return std::nullopt;
  if (pair.kind == ValueKind::kPool) return PoolId{pair.bits};
  const std::span<const Value> id = record.list(key);
  if (id.size() != 2 || id[0].kind != ValueKind::kInteger || id[1].kind != ValueKind::kInteger) {
    record.fail(key, "is not a pair");
  }
  PoolId pool = PoolId::kDefault;
  if (id[0].bits != 0 || id[1].bits != 0) {
    pool =
        pool_ids_.try_emplace({id[0].bits, id[1].bits}, PoolId{pool_ids_.size() + 1}).first->second;
    pools[pool] = id[0].bits != 0 ? PoolKind::kGraph : PoolKind::kPrivate;
    if (pools.size() > kMostPools) reject("there are over {} pools", kMostPools);
  }
  tree_.compact(pair, {ValueKind::kPool, index_of(pool)});
  return pool;
}

}  // namespace caulk::trace
