#include "tools/trace/snapshot/reader.hpp"

#include <algorithm>
#include <utility>

#include "tools/trace/builder.hpp"
#include "tools/trace/snapshot/settings.hpp"

namespace caulk::trace {
namespace {

using Values = std::span<const Value>;

class SnapshotReader {
 public:
  SnapshotReader(const Tree& tree, SnapshotCompactor& compactor, Trace& trace)
      : tree_(tree),
        compactor_(compactor),
        trace_(trace),
        allowance_(kMostRepeats + tree.bytes_held() / sizeof(Value)) {}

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
    if (const std::optional<Record> notes = top.find_record("caulk")) read_notes(*notes);
  }

  void set_policy(const std::optional<Record>& settings) {
    const std::string text = read_settings(settings, has_expandable_segments_);
    if (!text.empty()) snapshot_.policy += ":" + text;
  }

  // Shared references let a small file describe a vast structure. In a real snapshot each record is
  // written out, so the tree holds as much as is visited.
  void spend(std::size_t values) {
    if (values > allowance_) reject("the snapshot repeats the same records endlessly");
    allowance_ -= values;
  }

  Record visit(Value value, const char* what, std::size_t index) {
    const Record record(tree_, value, what, index);
    spend(record.field_count() + 1);
    return record;
  }

  DeviceSnapshot& device_of(const Record& record) {
    return snapshot_.devices[checked_device(record.find_size("device").value_or(0))];
  }

  void read_segments(Values segments) {
    for (std::size_t i = 0; i < segments.size(); ++i) {
      const Record record = visit(segments[i], "segment", i);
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
      const Record record = visit(value, "a block of segment", segment_index);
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
      const Record latest = visit(history.front(), "a block history of segment", segment_index);
      block.requested = latest.find_size("real_size").value_or(block.requested);
      block.stack = compactor_.stack_of(latest);
      trace_.torch_version = "2.0 or older";
    }
    if (block.requested == 0) block.requested = block.size;
  }

  // What the flight recorder and `caulk convert` add.
  void read_notes(const Record& notes) {
    snapshot_.policy = notes.find_text("policy").value_or(snapshot_.policy);
    snapshot_.is_converted = notes.find_flag("converted").value_or(false);
    trace_.torch_version = notes.find_text("torch_version").value_or("");
    for (const Value caveat : notes.list("caveats")) {
      if (caveat.kind != ValueKind::kText) notes.fail("caveats", "has the wrong type");
      spend(tree_.text_of(caveat).size());
      trace_.caveats.emplace_back(tree_.text_of(caveat));
    }
    const Values cards = notes.list("devices");
    for (std::size_t i = 0; i < cards.size(); ++i) {
      const Record card = visit(cards[i], "caulk's device", i);
      DeviceSnapshot& device = device_of(card);
      device.card = card.find_size("total");
      device.policy = card.find_text("policy").value_or("");
      spend(device.policy.size());
      device.limit = card.find_size("limit");
      device.modelled_start = card.find_size("modelled_start");
      const std::optional<std::size_t> outside = card.find_size("outside");
      if (device.card && outside) device.room = *device.card - std::min(*device.card, *outside);
    }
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
      spend(items.size());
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
  std::size_t allowance_;
  Snapshot snapshot_;
  bool has_expandable_segments_ = false;
};

}  // namespace

Snapshot read_snapshot(const Tree& tree, Value root, SnapshotCompactor& compactor, Trace& trace) {
  return SnapshotReader(tree, compactor, trace).read(root);
}

}  // namespace caulk::trace
