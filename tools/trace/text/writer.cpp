#include <fmt/ranges.h>

#include <vector>

#include "allocator/history/encoder.hpp"
#include "tools/trace/text/note_words.hpp"
#include "tools/trace/text/text_trace.hpp"
#include "tools/trace/text/words.hpp"

namespace caulk::trace {
namespace {

template <typename... Args>
void put(Output& output, fmt::format_string<Args...> format, Args&&... args) {
  output.write(fmt::format(format, std::forward<Args>(args)...));
  output.write("\n");
}

std::string field(const char* key, std::uint64_t value) {
  return value == 0 ? "" : fmt::format(" {}={}", key, value);
}

// A segment that was there from the start is no event, but it is described as memory obtained is.
constexpr events::Row kSegmentRow = {.word = "segment",
                                     .fields = events::row_of(Action::kMemoryObtained).fields};

class DeviceWriter {
 public:
  DeviceWriter(const Trace& trace, const DeviceTrace& device, Output& output)
      : texts_(trace.stacks.texts), device_(device), output_(output), blocks_(device.blocks) {}

  void write() {
    put(output_, "device {}\npolicy {}", device_.device, policy_word());
    if (const auto& card = device_.card) {
      write(events::row_of(Action::kStart), {.size = *card, .room = device_.room_at_start});
    }
    write_notes();
    auto op = device_.ops.begin();
    for (; op != device_.ops.end() && op->kind == Action::kCreatePool; ++op) write(*op);
    if (device_.layout) write(*device_.layout);
    for (; op != device_.ops.end(); ++op) write(*op);
  }

 private:
  struct Written {
    std::uint64_t name = 0;
    bool is_pending = false;
  };

  // Options hold `%`, so a policy is not escaped. No valid one needs it.
  std::string policy_word() const {
    std::string word = device_.recorded_policy;
    std::erase_if(word, [](char c) { return (c & 0xff) <= ' ' || c == '#'; });
    return word.empty() ? "pytorch" : word;
  }

  void write_notes() {
    if (device_.stated_peak_reserved > 0)
      put(output_, "peak_reserved {}", device_.stated_peak_reserved);
    if (device_.peak_overflow > 0) put(output_, "peak_overflow {}", device_.peak_overflow);
    if (device_.has_wrapped) put(output_, "wrapped");
    if (!device_.steps.least.empty()) put(output_, "steps{}", notes_as_words(device_.steps));
    if (device_.are_names_of_refusal) put(output_, "names_of_refusal");
    for (std::size_t number = 0; number < device_.holders.size(); ++number)
      put(output_, "holder {}{}", number, notes_as_words(device_.holders[number]));
  }

  void write(const Layout& layout) {
    put(output_, "layout{}{}", layout.is_modelled ? " modelled" : "",
        field("range_spacing", layout.range_spacing == kUnlimited ? 0 : layout.range_spacing));
    for (const Segment& segment : layout.segments) {
      write(kSegmentRow,
            {.name = raw(segment.address),
             .size = segment.size,
             .stream = segment.stream,
             .pool = segment.pool,
             .is_small = segment.is_small,
             .is_pages = segment.is_expandable},
            field("range", raw(segment.range_base)));
    }
  }

  void write(const Op& op) {
    write_time_of(op);
    write_event(op);
    if (op.kind == Action::kAllocate) write_holder_of(op.block);
    if (op.kind == Action::kOutOfMemory) write_shortage_of(op.refusal);
  }

  void write_time_of(const Op& op) {
    if (next_time_ == device_.clock.size()) return;
    const auto [index, microseconds] = device_.clock[next_time_];
    if (&device_.ops[index] != &op) return;
    put(output_, "time {}", microseconds);
    ++next_time_;
  }

  void write_holder_of(BlockNumber block) {
    const auto holder = device_.holder_of.find(block);
    if (holder != device_.holder_of.end())
      put(output_, "holds {} {:#x}", holder->second, blocks_[block].name);
  }

  void write_shortage_of(std::uint32_t refusal) {
    const auto shortage = device_.shortages.find(refusal);
    if (shortage == device_.shortages.end()) return;
    line_.clear();
    events::encode(shortage->second, line_);
    output_.write(line_.append("\n"));
  }

  void write_event(const Op& op) {
    Action action = op.kind;
    events::Values values{.name = raw(op.address),
                          .size = op.size,
                          .stream = op.stream,
                          .pool = op.pool,
                          .pool_kind = op.pool_kind,
                          .stack = index_of(op.stack),
                          .is_small = op.is_small,
                          .is_pages = op.is_expandable};
    std::string text;
    switch (op.kind) {
      case Action::kAllocate:
        if (op.block < device_.starting_blocks) action = Action::kLive;
        values.name = blocks_[op.block].name = device_.layout ? raw(op.address) : op.block;
        values.full_size = full_size_of(op.block);
        break;
      case Action::kFree:
      case Action::kFreePending:
      case Action::kRecordStream:
        values.name = blocks_[op.block].name;
        if (op.kind == Action::kFree && blocks_[op.block].is_pending) action = Action::kFreeDone;
        if (op.kind == Action::kFreePending) blocks_[op.block].is_pending = true;
        break;
      case Action::kOutOfMemory:
        if (device_.rooms[op.refusal] > 0) values.room = device_.rooms[op.refusal];
        break;
      case Action::kMark: values.text = text = to_word(texts_[op.name]); break;
      default: break;
    }
    write(events::row_of(action), values);
  }

  void write(const events::Row& row, const events::Values& values, std::string_view more = {}) {
    line_.clear();
    events::encode(row, values, line_);
    output_.write(line_.append(more).append("\n"));
  }

  // 0 if unknown.
  std::size_t full_size_of(BlockNumber block) const {
    const std::optional<Layout>& layout = device_.layout;
    return layout && layout->block_sizes.contains(block) ? layout->block_sizes.at(block) : 0;
  }

  const Texts& texts_;
  const DeviceTrace& device_;
  Output& output_;
  std::vector<Written> blocks_;
  // An index into the clock.
  std::size_t next_time_ = 0;
  std::string line_;
};

void write_label(const Trace& trace, StackId stack, Output& output) {
  const std::string_view label = trace.stacks.label_of(stack);
  if (!label.empty()) put(output, "label {} {}", index_of(stack), to_word(label));
}

// Writes only the stacks of requests, though a snapshot has stacks for frees too.
void write_stacks(const Trace& trace, Output& output) {
  write_label(trace, StackId::kNone, output);
  std::vector<bool> has_stack(trace.stacks.size());
  std::vector<bool> has_frame(trace.stacks.frame_count());
  for (const DeviceTrace& device : trace.devices) {
    for (const Op& op : device.ops) {
      if (op.stack == StackId::kNone || has_stack[index_of(op.stack)]) continue;
      has_stack[index_of(op.stack)] = true;
      std::vector<std::size_t> numbers;
      for (const FrameId id : trace.stacks[op.stack]) {
        if (has_frame[numbers.emplace_back(index_of(id))]) continue;
        has_frame[index_of(id)] = true;
        const Frame& frame = trace.stacks[id];
        put(output, "frame {} {} {} {}", index_of(id), to_word(frame.file), frame.line,
            to_word(frame.function));
      }
      put(output, "stack {} {}", index_of(op.stack), fmt::join(numbers, " "));
      write_label(trace, op.stack, output);
    }
  }
}

}  // namespace

void write_text_trace(const Trace& trace, Output& output) {
  put(output, "{} {} recorded", kTraceHeader, kTraceFormatVersion);
  if (!trace.torch_version.empty()) put(output, "pytorch {}", to_word(trace.torch_version));
  for (const std::string& caveat : trace.caveats) put(output, "caveat {}", to_word(caveat));
  if (const std::string words = notes_as_words(trace.process); !words.empty())
    put(output, "process{}", words);
  if (const std::string words = notes_as_words(trace.program); !words.empty())
    put(output, "program{}", words);
  write_stacks(trace, output);
  for (const DeviceTrace& device : trace.devices) DeviceWriter(trace, device, output).write();
  put(output, "end");
}

}  // namespace caulk::trace
