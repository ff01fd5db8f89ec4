#include "tools/trace/snapshot.hpp"

#include <array>
#include <limits>
#include <utility>

#include "tools/trace/record.hpp"
#include "tools/trace/snapshot_settings.hpp"

namespace caulk::trace {
namespace {

using Values = std::span<const pickle::Value>;

// Other actions, such as `snapshot` and `annotate`, change no memory.
std::optional<EventKind> kind_named(std::string_view action) {
  using enum EventKind;
  constexpr std::array<std::pair<std::string_view, EventKind>, 9> kActions = {{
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
    if (name == action) return kind;
  }
  return std::nullopt;
}

std::uint64_t stream_of(const Record& record) {
  return static_cast<std::uint64_t>(record.find<std::int64_t>("stream").value_or(0));
}

int device_of(const Record& record) {
  const std::size_t device = record.find_size("device").value_or(0);
  if (device > std::numeric_limits<int>::max()) record.fail("device", "is out of range");
  return static_cast<int>(device);
}

class SnapshotReader {
 public:
  explicit SnapshotReader(const pickle::Document& document)
      : root_(document.root()), allowance_(document.size_in_bytes()) {}

  Snapshot read() && {
    const pickle::Value* settings = nullptr;
    if (pickle::List* const* bare_segments = std::get_if<pickle::List*>(&root_)) {
      read_segments((*bare_segments)->items);
    } else {
      pickle::Dict* const* dict = std::get_if<pickle::Dict*>(&root_);
      if (dict == nullptr || (*dict)->find("segments") == nullptr) {
        reject("this pickle is not a PyTorch memory snapshot: it has no 'segments'");
      }
      const Record top(root_, "snapshot");
      read_segments(top.list("segments"));
      read_histories(top.list("device_traces"));
      settings = (*dict)->find("allocator_settings");
      if (const pickle::Value* const notes = (*dict)->find("caulk"))
        read_notes(Record(*notes, "caulk"));
    }
    snapshot_.settings = read_settings(settings, has_expandable_segments_);
    return std::move(snapshot_);
  }

 private:
  // Shared references let a small file describe a vast structure. In a real snapshot each record is
  // written out, so all of them together have fewer fields than the file has bytes.
  Record visit(const pickle::Value& value, const char* what, std::size_t index) {
    const Record record(value, what, index);
    if (record.field_count() >= allowance_)
      reject("the snapshot repeats the same records endlessly");
    allowance_ -= record.field_count() + 1;
    return record;
  }

  void read_segments(Values segments) {
    for (std::size_t i = 0; i < segments.size(); ++i) {
      const Record record = visit(segments[i], "segment", i);
      const Segment segment{.address = Address{record.size("address")},
                            .size = record.size("total_size"),
                            .stream = stream_of(record),
                            .pool = pool_of(record, "segment_pool_id").value_or(PoolId::kDefault),
                            .is_small = record.find<std::string_view>("segment_type") == "small",
                            .is_expandable = record.find<bool>("is_expandable").value_or(false)};
      has_expandable_segments_ |= segment.is_expandable;
      DeviceSnapshot& owner = snapshot_.devices[device_of(record)];
      owner.segments.push_back(segment);
      read_blocks(record.list("blocks"), segment, i, owner.blocks);
    }
  }

  void read_blocks(Values blocks, const Segment& segment, std::size_t segment_index,
                   std::vector<HeldBlock>& held) {
    // Blocks tile their segment, and older versions give them no address.
    Address address = segment.address;
    for (const pickle::Value& value : blocks) {
      const Record record = visit(value, "a block of segment", segment_index);
      address = Address{record.find_size("address").value_or(raw(address))};
      const std::size_t size = record.size("size");
      if (record.text("state") != "inactive" && size > 0) {
        const std::size_t requested = requested_size_of(record, segment_index);
        held.push_back(
            {address, size, requested > 0 ? requested : size, segment.stream, segment.pool});
      }
      address = address + size;
    }
  }

  // 0 if the version does not say.
  std::size_t requested_size_of(const Record& block, std::size_t segment_index) {
    if (const auto requested = block.find_size("requested_size")) return *requested;
    const Values history = block.list("history");
    if (history.empty()) return 0;
    return visit(history.front(), "a block history of segment", segment_index)
        .find_size("real_size")
        .value_or(0);
  }

  // What the flight recorder adds.
  void read_notes(const Record& notes) {
    snapshot_.caulk_policy = notes.find<std::string_view>("policy").value_or("");
    const Values cards = notes.list("devices");
    for (std::size_t i = 0; i < cards.size(); ++i) {
      const Record card = visit(cards[i], "caulk's device", i);
      const std::size_t total = card.size("total");
      snapshot_.devices[device_of(card)].room = total - std::min(total, card.size("outside"));
    }
  }

  void read_histories(Values histories) {
    for (std::size_t device = 0; device < histories.size(); ++device) {
      pickle::List* const* events = std::get_if<pickle::List*>(&histories[device]);
      if (events == nullptr) reject("the history of device {} is not a list", device);
      const Values items = (*events)->items;
      for (std::size_t i = 0; i < items.size(); ++i) {
        read_event(visit(items[i], "event", i), static_cast<int>(device));
      }
    }
  }

  void read_event(const Record& record, int device) {
    const std::optional<EventKind> kind = kind_named(record.text("action"));
    if (!kind) return;
    const bool is_oom = kind == EventKind::kOom;
    has_expandable_segments_ |= kind == EventKind::kSegmentMap || kind == EventKind::kSegmentUnmap;
    snapshot_.devices[device].events.push_back(
        {.kind = *kind,
         .address = Address{is_oom ? 0 : record.size("addr")},
         .size = record.size("size"),
         .stream = stream_of(record),
         .pool = pool_of(record, "pool_id"),
         .device_free = is_oom ? record.find_size("device_free") : std::nullopt});
  }

  // PyTorch names a graph's own pool (n, 0), and a user's (0, n).
  std::optional<PoolId> pool_of(const Record& record, std::string_view key) {
    const Values id = record.list(key);
    if (id.empty()) return std::nullopt;
    const auto* graph = std::get_if<std::int64_t>(&id.front());
    const auto* user = std::get_if<std::int64_t>(&id.back());
    if (id.size() != 2 || graph == nullptr || user == nullptr) record.fail(key, "is not a pair");
    if (*graph == 0 && *user == 0) return PoolId::kDefault;
    const PoolId pool =
        pool_ids_.try_emplace({*graph, *user}, PoolId{pool_ids_.size() + 1}).first->second;
    snapshot_.pools[pool] = *graph != 0 ? PoolKind::kGraph : PoolKind::kPrivate;
    return pool;
  }

  const pickle::Value& root_;
  std::size_t allowance_;
  Snapshot snapshot_;
  std::map<std::pair<std::int64_t, std::int64_t>, PoolId> pool_ids_;
  bool has_expandable_segments_ = false;
};

}  // namespace

Snapshot read_snapshot(const pickle::Document& document) { return SnapshotReader(document).read(); }

}  // namespace caulk::trace
