#include "tools/trace/snapshot/writer.hpp"

#include <algorithm>
#include <map>
#include <vector>

#include "allocator/history/events.hpp"
#include "allocator/history/pickle_writer.hpp"
#include "tools/trace/memory_state.hpp"
#include "tools/trace/note_fields.hpp"
#include "tools/trace/printable.hpp"
#include "tools/trace/snapshot/notes_writer.hpp"
#include "tools/trace/snapshot/snapshot.hpp"

namespace caulk::trace {
namespace {

bool is_modelled(const DeviceTrace& device) { return device.layout && device.layout->is_modelled; }

class SnapshotWriter {
 public:
  SnapshotWriter(const Trace& trace, Output& output)
      : trace_(trace),
        out_([&output](std::string_view bytes) { output.write(bytes); }, &printable),
        frame_slots_(trace.stacks.frame_count()),
        stack_slots_(trace.stacks.size()) {
    for (const DeviceTrace& device : trace.devices) {
      for (const Op& op : device.ops) {
        if (op.kind == Action::kCreatePool) pool_kinds_[{device.device, op.pool}] = op.pool_kind;
      }
    }
  }

  void write() {
    out_.document([&] {
      out_.value("segments");
      out_.list(trace_.devices, [&](const DeviceTrace& device) { write_segments(device); });
      out_.value("device_traces");
      out_.list([&] { write_histories(); });
      out_.value("external_annotations");
      out_.list(trace_.devices, [&](const DeviceTrace& device) { write_marks(device); });
      out_.value("caulk");
      out_.dict([&] { write_notes(trace_, out_); });
    });
  }

 private:
  void write_segments(const DeviceTrace& device) {
    device_ = &device;
    for (const SegmentState& state : state_at(device, device.ops.size())) {
      out_.dict([&] { write_segment(state); });
    }
  }

  void write_segment(const SegmentState& state) {
    const Segment& segment = state.segment;
    std::size_t allocated = 0;
    std::size_t active = 0;
    std::size_t requested = 0;
    for (const PlacedBlock& block : state.blocks) {
      allocated += block.is_pending ? 0 : block.size;
      active += block.size;
      requested += block.request->size;
    }
    out_.field("device", index_of(device_->device));
    out_.field("address", raw(segment.address));
    out_.field("total_size", segment.size);
    out_.field("allocated_size", allocated);
    out_.field("active_size", active);
    out_.field("requested_size", requested);
    out_.field("stream", segment.stream);
    out_.field("segment_type", segment.is_small ? "small" : "large");
    write_pool("segment_pool_id", segment.pool);
    out_.field("is_expandable", segment.is_expandable);
    write_frames(StackId::kNone);
    out_.value("blocks");
    out_.list([&] {
      Address at = segment.address;
      for (const PlacedBlock& block : state.blocks) {
        write_block(at, block.address() - at, "inactive", {});
        write_block(block.address(), block.size,
                    block.is_pending ? "active_pending_free" : "active_allocated", *block.request);
        at = block.end();
      }
      write_block(at, segment.end() - at, "inactive", {});
    });
  }

  void write_block(Address address, std::size_t size, const char* state, const Op& request) {
    if (size == 0) return;
    out_.dict([&] {
      out_.field("address", raw(address));
      out_.field("size", size);
      out_.field("requested_size", request.size);
      out_.field("state", state);
      write_frames(request.stack);
    });
  }

  void write_histories() {
    int next = 0;
    for (const DeviceTrace& device : trace_.devices) {
      for (; next < device.device; ++next) out_.list([] {});
      ++next;
      device_ = &device;
      requests_.assign(device.blocks, nullptr);
      is_pending_.assign(device.blocks, false);
      out_.list(device.ops, [&](const Op& op) { write_op(op); });
    }
  }

  bool is_before_history(const Op& op) const {
    return op.block < device_->starting_blocks && !is_modelled(*device_);
  }

  void write_op(const Op& op) {
    time_ = static_cast<std::size_t>(&op - device_->ops.data());
    switch (op.kind) {
      case Action::kAllocate:
        requests_[op.block] = &op;
        if (!is_before_history(op)) write_event(op.kind, op);
        return;
      case Action::kFreePending:
        is_pending_[op.block] = true;
        if (requests_[op.block] + 1 == &op && is_before_history(op)) return;
        return write_event(Action::kFreePending, *requests_[op.block]);
      case Action::kFree:
        if (!is_pending_[op.block]) write_event(Action::kFreePending, *requests_[op.block]);
        return write_event(Action::kFreeDone, *requests_[op.block]);
      case Action::kCreatePool:
        // Only the kinds that a reader cannot tell from the pool's number are written.
        if (op.pool_kind != PoolKind::kPrivate && op.pool_kind != PoolKind::kGraph)
          write_event(op.kind, op);
        return;
      case Action::kRecordStream: {
        Op at_block = op;
        at_block.address = requests_[op.block]->address;
        return write_event(op.kind, at_block);
      }
      default: return write_event(op.kind, op);
    }
  }

  void write_event(Action kind, const Op& op) {
    const events::Row& row = events::row_of(kind);
    const std::string_view action = op.is_expandable ? row.in_snapshot_for_pages : row.in_snapshot;
    if (action.empty()) return;
    out_.dict([&] {
      out_.field("action", action);
      if (op.kind == Action::kOutOfMemory) {
        write_room(op);
      } else {
        out_.field("addr", raw(op.address));
      }
      out_.field("size", op.size);
      out_.field("stream", op.stream);
      out_.field("time_us", time_);
      write_pool("pool_id", op.pool);
      if (kind == Action::kCreatePool) out_.field("pool_kind", word_of(op.pool_kind));
      write_frames(op.stack);
      const std::string_view label = trace_.stacks.label_of(op.stack);
      if (kind == Action::kAllocate && !label.empty()) out_.field("user_metadata", label);
    });
    if (op.kind == Action::kMemoryObtained) change_[device_] += op.size;
    if (op.kind == Action::kMemoryReleased) change_[device_] -= op.size;
  }

  void write_room(const Op& refusal) {
    std::size_t reserved = change_[device_];
    if (const auto& layout = device_->layout) {
      for (const Segment& segment : layout->segments) reserved += segment.size;
    }
    const std::size_t room = device_->rooms[refusal.refusal].value_or(0);
    out_.field("device_free", room - std::min(room, reserved));
    out_.field("room", room);
  }

  void write_pool(const char* key, PoolId pool) {
    const auto kind = pool_kinds_.find({device_->device, pool});
    const bool is_graph = kind != pool_kinds_.end() && kind->second == PoolKind::kGraph;
    out_.value(key);
    is_graph ? out_.pair(index_of(pool), 0) : out_.pair(0, index_of(pool));
  }

  void write_frames(StackId stack) {
    out_.value("frames");
    out_.shared(stack_slots_[index_of(stack)], [&] {
      out_.list(trace_.stacks[stack], [&](FrameId id) {
        out_.shared(frame_slots_[index_of(id)], [&] { write_frame(trace_.stacks[id]); });
      });
    });
  }

  void write_frame(const Frame& frame) {
    out_.dict([&] {
      out_.field("name", frame.function);
      out_.field("filename", frame.file);
      out_.field("line", index_of(frame.line));
    });
  }

  // Times count ops, since a trace keeps only a sample of the real ones.
  void write_marks(const DeviceTrace& device) {
    for (std::size_t time = 0; time < device.ops.size(); ++time) {
      if (device.ops[time].kind != Action::kMark) continue;
      out_.dict([&] {
        out_.field("name", trace_.stacks.texts[device.ops[time].name]);
        out_.field("stage", "START");
        out_.field("device", index_of(device.device));
        out_.field("time_us", time);
      });
    }
  }

  const Trace& trace_;
  pickle::Writer out_;
  std::vector<std::uint32_t> frame_slots_;
  std::vector<std::uint32_t> stack_slots_;
  std::map<std::pair<int, PoolId>, PoolKind> pool_kinds_;
  // How much each device's reserved memory has changed since the start.
  std::map<const DeviceTrace*, std::size_t> change_;

  // For the device being written.
  const DeviceTrace* device_ = nullptr;
  std::vector<const Op*> requests_;
  std::vector<bool> is_pending_;
  std::size_t time_ = 0;
};

}  // namespace

void write_snapshot(const Trace& trace, Output& output) { SnapshotWriter(trace, output).write(); }

}  // namespace caulk::trace
