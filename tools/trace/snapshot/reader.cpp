#include "tools/trace/snapshot/reader.hpp"

#include <utility>

#include "tools/trace/builder.hpp"
#include "tools/trace/limits.hpp"
#include "tools/trace/printable.hpp"
#include "tools/trace/snapshot/allowance.hpp"
#include "tools/trace/snapshot/notes_reader.hpp"
#include "tools/trace/snapshot/settings.hpp"

namespace caulk::trace {
namespace {

using Values = std::span<const Value>;

class SnapshotReader {
 public:
  SnapshotReader(const Tree& tree, SnapshotCompactor& compactor, Trace& trace)
      : tree_(tree), compactor_(compactor), trace_(trace), allowance_(tree) {}

  Snapshot read(Value root) && {
    if (root.kind == ValueKind::kList) {
      read_segments(tree_.items_of(root));
      set_policy(std::nullopt);
    } else if (root.kind == ValueKind::kDict && Record(tree_, root, "snapshot").has("segments")) {
      read_whole(Record(tree_, root, "snapshot"));
    } else {
      throw NotARecording(
          "this is not a PyTorch memory snapshot or profiler trace: it has no 'segments' and no "
          "'traceEvents'");
    }
    for (const auto& [device, mark] : compactor_.marks)
      snapshot_.devices[device].marks.push_back(mark);
    snapshot_.pools = std::move(compactor_.pools);
    return std::move(snapshot_);
  }

 private:
  void read_whole(const Record& top) {
    read_segments(top.list("segments"));
    const bool has_events = !compactor_.events.empty();
    read_histories(top.list("device_traces"));
    const std::optional<Record> settings = top.find_record("allocator_settings");
    set_policy(settings);
    if (settings && has_events && !compactor_.has_compile_context)
      trace_.torch_version = "2.7 or older";
    if (const std::optional<Record> notes = top.find_record("caulk"))
      read_notes(*notes, tree_, allowance_, snapshot_, trace_);
    // The card's name stands apart from the notes, since the program's own snapshots have none.
    if (const auto card = top.find_text("simulated_card"))
      trace_.process.simulated_card = printable_within(*card, kLongestNote);
  }

  void set_policy(const std::optional<Record>& settings) {
    const std::string text = read_settings(settings, has_expandable_segments_);
    if (!text.empty()) snapshot_.policy += ":" + text;
  }

  DeviceSnapshot& device_of(const Record& record) {
    return snapshot_.devices[checked_device(record.find_size("device").value_or(0))];
  }

  void read_segments(Values segments) {
    for (std::size_t i = 0; i < segments.size(); ++i) {
      const Record record = allowance_.visit(segments[i], "segment", i);
      const Segment segment{
          .address = Address{record.size("address")},
          .size = record.size("total_size"),
          .stream = stream_of(record),
          .pool = compactor_.pool_of(record, "segment_pool_id").value_or(PoolId::kDefault),
          .is_small = record.find_text("segment_type") == "small",
          .is_expandable = record.find_flag("is_expandable").value_or(false)};
      has_expandable_segments_ |= segment.is_expandable;
      DeviceSnapshot& owner = device_of(record);
      owner.segments.push_back(segment);
      read_blocks(record.list("blocks"), segment, i, owner.blocks);
    }
  }

  void read_blocks(Values blocks, const Segment& segment, std::size_t segment_index,
                   std::vector<HeldBlock>& held) {
    // Blocks tile their segment, and older versions give them no address.
    Address address = segment.address;
    for (const Value value : blocks) {
      const Record record = allowance_.visit(value, "a block of segment", segment_index);
      address = Address{record.find_size("address").value_or(raw(address))};
      const std::size_t size = record.size("size");
      if (address < segment.address || address + size > segment.end()) {
        record.fail("size", "reaches outside the segment");
      }
      const std::string_view state = record.text("state");
      if (state != "inactive" && size > 0) {
        HeldBlock& block =
            held.emplace_back(HeldBlock{address, size, 0, segment.stream, segment.pool});
        block.is_pending = state != "active_allocated";
        read_request(record, segment_index, block);
      }
      address = address + size;
    }
  }

  void read_request(const Record& record, std::size_t segment_index, HeldBlock& block) {
    block.requested = record.find_size("requested_size").value_or(0);
    block.stack = compactor_.stack_of(record);
    if (const Values history = record.list("history"); !history.empty()) {
      const Record latest =
          allowance_.visit(history.front(), "a block history of segment", segment_index);
      block.requested = latest.find_size("real_size").value_or(block.requested);
      block.stack = compactor_.stack_of(latest);
      trace_.torch_version = "2.0 or older";
    }
    if (block.requested == 0) block.requested = block.size;
  }

  void read_histories(Values histories) {
    std::size_t repeats_left = kMostRepeats + compactor_.events.size();
    std::vector<std::pair<int, Values>> lists;
    bool is_in_order = true;
    std::size_t next = 0;
    for (std::size_t device = 0; device < histories.size(); ++device) {
      const Value history = tree_.current(histories[device]);
      if (history.kind == ValueKind::kStack && history.bits == 0) continue;
      if (history.kind != ValueKind::kList)
        reject("the history of device {} is not a list", device);
      const Values items =
          lists.emplace_back(checked_device(device), tree_.items_of(history)).second;
      allowance_.spend(items.size());
      for (std::size_t i = 0; i < items.size(); ++i) {
        const Value event = tree_.current(items[i]);
        if (event.kind == ValueKind::kDropped) continue;
        if (event.kind != ValueKind::kEvent)
          Record(tree_, event, "event", i).fail("action", "is missing");
        if (repeats_left-- == 0) reject("the snapshot repeats the same records endlessly");
        is_in_order = is_in_order && event.bits == next++;
      }
    }
    for (const auto& [device, items] : lists) take_events(items, is_in_order, device);
  }

  // In a real snapshot each event is used once and in order, so it can be moved and not copied.
  void take_events(Values items, bool is_in_order, int device) {
    if (items.empty()) return;
    snapshot_.devices[device].history_length = items.size();
    std::deque<SnapshotEvent>& events = snapshot_.devices[device].events;
    for (const Value item : items) {
      const Value handle = tree_.current(item);
      if (handle.kind != ValueKind::kEvent) continue;
      has_expandable_segments_ |=
          events.emplace_back(compactor_.events[is_in_order ? 0 : handle.bits]).is_pages;
      if (is_in_order) compactor_.events.pop_front();
    }
  }

  const Tree& tree_;
  SnapshotCompactor& compactor_;
  Trace& trace_;
  Allowance allowance_;
  Snapshot snapshot_;
  bool has_expandable_segments_ = false;
};

}  // namespace

Snapshot read_snapshot(const Tree& tree, Value root, SnapshotCompactor& compactor, Trace& trace) {
  return SnapshotReader(tree, compactor, trace).read(root);
}

}  // namespace caulk::trace
