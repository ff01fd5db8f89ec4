#include "allocator/recorder/recording.hpp"

#include <cstdint>
#include <set>
#include <string_view>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "allocator/history/events.hpp"

namespace caulk::recorder {
namespace {

using Word = pickle::Writer::Word;

// Writes each stack and each frame once, and refers to it after that.
class FramesWriter {
 public:
  FramesWriter(const Stacks& stacks, pickle::Writer& out)
      : stacks_(stacks),
        out_(out),
        frame_slots_(stacks.frames.size()),
        stack_slots_(stacks.nodes.size()) {}

  void write(StackId stack) {
    out_.value(key_);
    out_.shared(stack_slots_[static_cast<std::size_t>(stack)], [&] {
      out_.list([&] {
        for (StackId each = stack; each != StackId::kEmpty; each = stacks_[each].caller)
          write(stacks_[each].innermost);
      });
    });
  }

 private:
  void write(FrameId id) {
    out_.shared(frame_slots_[static_cast<std::size_t>(id)], [&] {
      out_.dict([&] {
        out_.field("name", stacks_[id].function);
        out_.field("filename", stacks_[id].file);
        out_.field("line", std::uint64_t{stacks_[id].line});
      });
    });
  }

  const Stacks& stacks_;
  pickle::Writer& out_;
  Word key_{"frames"};
  std::vector<std::uint32_t> frame_slots_;
  std::vector<std::uint32_t> stack_slots_;
};

std::uint64_t number_of(const CUstream_st* stream) {
  return reinterpret_cast<std::uintptr_t>(stream);
}

// In an order that is the same each time.
std::set<std::string_view> texts_of(const Recording& recording) {
  std::set<std::string_view> texts;
  for (const auto& [device, gpu] : recording.gpus) {
    gpu.log.events().for_each([&](const Event& /*event*/, const Context& context) {
      if (!context.text.empty()) texts.insert(context.text);
    });
  }
  return texts;
}

class StateWriter {
 public:
  StateWriter(const Recording& recording, pickle::Writer::Output output)
      : recording_(recording), out_(std::move(output)) {}

  void write() {
    out_.document([&] {
      out_.value("segments");
      out_.list(recording_.gpus, [&](const auto& gpu) {
        for (const Region& region : gpu.second.regions)
          out_.dict([&] { write_segment(gpu.first, gpu.second, region); });
      });
      out_.value("texts");
      out_.list(texts_of(recording_), [&](std::string_view text) { out_.bytes(text); });
      out_.value("histories");
      out_.dict([&] {
        for (const auto& gpu : recording_.gpus) {
          out_.value(static_cast<std::uint64_t>(gpu.first));
          out_.dict([&] { write_notes(gpu.second.log); });
        }
      });
    });
  }

 private:
  void write_segment(int device, const GpuRecording& gpu, const Region& region) {
    std::size_t allocated = 0;
    std::size_t active = 0;
    std::size_t requested = 0;
    out_.value("blocks");
    out_.list(region.blocks, [&](const BlockView& block) {
      allocated += block.use == Use::kLive ? block.extent.size() : 0;
      active += block.use != Use::kIdle ? block.extent.size() : 0;
      requested += block.requested;
      out_.dict([&] { write_block(block, gpu.log); });
    });
    out_.field("device", static_cast<std::uint64_t>(device));
    out_.field("address", raw(region.extent.begin));
    out_.field("total_size", region.extent.size());
    out_.field("allocated_size", allocated);
    out_.field("active_size", active);
    out_.field("requested_size", requested);
    out_.field("stream", number_of(region.stream.native()));
    out_.field("segment_type", region.is_small ? "small" : "large");
    out_.field("is_expandable", region.is_pages);
    const PoolName pool = gpu.pool_names.at(region.pool);
    out_.value("segment_pool_id");
    out_.pair(pool.first, pool.second);
    frames_.write(StackId::kEmpty);
  }

  void write_block(const BlockView& block, const GpuLog& log) {
    out_.field("address", raw(block.extent.begin));
    out_.field("size", block.extent.size());
    out_.field("requested_size", block.requested);
    out_.field("state", block.use == Use::kLive      ? "active_allocated"
                        : block.use == Use::kPending ? "active_pending_free"
                                                     : "inactive");
    frames_.write(log.stack_of(block.extent.begin));
  }

  void write_notes(const GpuLog& log) {
    out_.field("has_wrapped", log.events().has_wrapped());
    const std::vector<StepLevels::Level>& levels = log.steps().levels();
    if (levels.empty()) return;
    out_.value("steps");
    out_.dict([&] {
      out_.field("stride", log.steps().steps_per_level());
      out_.value("least");
      out_.list(levels, [&](const StepLevels::Level& each) { out_.value(each.least); });
      out_.value("greatest");
      out_.list(levels, [&](const StepLevels::Level& each) { out_.value(each.greatest); });
    });
  }

  const Recording& recording_;
  pickle::Writer out_;
  FramesWriter frames_{recording_.stacks, out_};
};

class EventsWriter {
 public:
  EventsWriter(const Recording& recording, const char* const* shown, pickle::Writer::Output output)
      : recording_(recording), out_(std::move(output)) {
    for (const std::string_view text : texts_of(recording)) shown_[text] = *shown++;
    for (const events::Row& row : events::kTable)
      actions_.push_back({Word{row.in_snapshot}, Word{row.in_snapshot_for_pages}});
  }

  void write(int visible_gpus) {
    out_.continuation([&] {
      out_.value("device_traces");
      out_.list([&] {
        for (int device = 0; device < visible_gpus; ++device)
          out_.list([&] { write_each(device, &EventsWriter::write_if_memory); });
      });
      out_.value("external_annotations");
      out_.list(recording_.gpus,
                [&](const auto& gpu) { write_each(gpu.first, &EventsWriter::write_if_mark); });
    });
  }

 private:
  struct ActionWords {
    Word for_segments;
    Word for_pages;
  };

  void write_each(int device, void (EventsWriter::*write_event)(const Event&, const Context&)) {
    const auto gpu = recording_.gpus.find(device);
    if (gpu == recording_.gpus.end()) return;
    device_ = static_cast<std::uint64_t>(device);
    gpu->second.log.events().for_each(
        [&](const Event& event, const Context& context) { (this->*write_event)(event, context); });
  }

  void write_if_memory(const Event& event, const Context& context) {
    if (event.action == Action::kMark) return;
    ActionWords& words = actions_[static_cast<std::size_t>(event.action)];
    const bool is_map = event.is_pages && !words.for_pages.text.empty();
    out_.dict([&] {
      out_.field(action_, is_map ? words.for_pages : words.for_segments);
      out_.field(event.action == Action::kOutOfMemory ? device_free_ : address_, event.address);
      out_.field(size_, event.size);
      out_.field(stream_, number_of(context.stream));
      out_.field(time_, microseconds_of(event));
      out_.value(pool_);
      out_.shared(pool_slots_[context.pool],
                  [&] { out_.pair(context.pool.first, context.pool.second); });
      frames_.write(event.stack);
      if (const std::string_view text = shown_of(context); !text.empty())
        out_.field("user_metadata", text);
    });
  }

  void write_if_mark(const Event& event, const Context& context) {
    if (event.action != Action::kMark || shown_of(context).empty()) return;
    out_.dict([&] {
      out_.field("name", shown_of(context));
      out_.field("stage", event.ends_scope ? "END" : "START");
      out_.field("device", device_);
      out_.field(time_, microseconds_of(event));
    });
  }

  std::uint64_t microseconds_of(const Event& event) const {
    const auto time = event.time.time_since_epoch() + recording_.to_wall_time;
    return static_cast<std::uint64_t>(duration_cast<std::chrono::microseconds>(time).count());
  }

  std::string_view shown_of(const Context& context) const {
    return context.text.empty() ? context.text : shown_.at(context.text);
  }

  const Recording& recording_;
  pickle::Writer out_;
  FramesWriter frames_{recording_.stacks, out_};
  std::uint64_t device_ = 0;
  std::map<std::string_view, std::string_view> shown_;
  absl::flat_hash_map<PoolName, std::uint32_t> pool_slots_;
  // By action.
  std::vector<ActionWords> actions_;
  Word action_{"action"};
  Word address_{"addr"};
  Word device_free_{"device_free"};
  Word size_{"size"};
  Word stream_{"stream"};
  Word time_{"time_us"};
  Word pool_{"pool_id"};
};

}  // namespace

void pickle_state(const Recording& recording, pickle::Writer::Output output) {
  StateWriter(recording, std::move(output)).write();
}

void pickle_events(const Recording& recording, int visible_gpus, const char* const* shown,
                   pickle::Writer::Output output) {
  EventsWriter(recording, shown, std::move(output)).write(visible_gpus);
}

}  // namespace caulk::recorder
