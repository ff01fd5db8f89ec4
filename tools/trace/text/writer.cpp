#include <fmt/ranges.h>

#include <array>
#include <vector>

#include "caulk/history.hpp"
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

std::string request_of(const Op& op) {
  return fmt::format("{}{}{}{}", op.size, field("stream", op.stream),
                     field("pool", index_of(op.pool)), field("stack", index_of(op.stack)));
}

std::string memory_of(const Segment& segment) {
  return fmt::format("{:#x} {}{}{}{}{}", raw(segment.address), segment.size,
                     field("stream", segment.stream), field("pool", index_of(segment.pool)),
                     segment.is_small ? " small" : "", segment.is_expandable ? " pages" : "");
}

class DeviceWriter {
 public:
  DeviceWriter(const Trace& trace, const DeviceTrace& device, Output& output)
      : texts_(trace.stacks.texts), device_(device), output_(output), blocks_(device.blocks) {}

  void write() {
    put(output_, "device {}\npolicy {}", device_.device, policy_word());
    if (const auto& card = device_.card) {
      const auto& room = device_.room_at_start;
      put(output_, "card {} room={}", *card, room ? std::to_string(*room) : "unknown");
    }
    auto op = device_.ops.begin();
    for (; op != device_.ops.end() && op->kind == OpKind::kCreatePool; ++op) write(*op);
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

  void write(const Layout& layout) {
    put(output_, "layout{}{}", layout.is_modelled ? " modelled" : "",
        field("range_spacing", layout.range_spacing == kUnlimited ? 0 : layout.range_spacing));
    for (const Segment& segment : layout.segments) {
      put(output_, "segment {}{}", memory_of(segment), field("range", raw(segment.range_base)));
    }
  }

  void allocate(const Op& op) {
    std::size_t full_size = 0;
    if (const auto& layout = device_.layout; layout && layout->block_sizes.contains(op.block)) {
      full_size = layout->block_sizes.at(op.block);
    }
    blocks_[op.block].name = device_.layout ? raw(op.address) : op.block;
    put(output_, "{} {:#x} {}{}", op.block < device_.starting_blocks ? "live" : "alloc",
        blocks_[op.block].name, request_of(op), field("block", full_size));
  }

  void write(const Op& op) {
    static constexpr std::array kPoolKinds = {"private", "graph", "registered"};
    const std::size_t pool = index_of(op.pool);
    switch (op.kind) {
      case OpKind::kAllocate: return allocate(op);
      case OpKind::kRefused:
        return put(output_, "oom {}{}", request_of(op),
                   field("room", device_.rooms[op.block].value_or(0)));
      case OpKind::kFree:
        return put(output_, "{} {:#x}", blocks_[op.block].is_pending ? "free_done" : "free",
                   blocks_[op.block].name);
      case OpKind::kFreePending:
        blocks_[op.block].is_pending = true;
        return put(output_, "free_pending {:#x}", blocks_[op.block].name);
      case OpKind::kRecordStream:
        return put(output_, "record_stream {:#x} {}", blocks_[op.block].name, op.stream);
      case OpKind::kEmptyCache: return put(output_, "empty_cache");
      case OpKind::kInferredEmptyCache: return put(output_, "empty_cache inferred");
      case OpKind::kRetireStream: return put(output_, "retire_stream {}", op.stream);
      case OpKind::kCreatePool:
        return put(output_, "pool {} {}", pool, kPoolKinds.at(index_of(op.pool_kind)));
      case OpKind::kReleasePool: return put(output_, "release_pool {}", pool);
      case OpKind::kBeginCapture: return put(output_, "begin_capture {}", pool);
      case OpKind::kEndCapture: return put(output_, "end_capture {}", pool);
      case OpKind::kSetLimit: return put(output_, "limit {}", op.size);
      case OpKind::kMemoryObtained: return put(output_, "obtain {}", memory_of(segment_of(op)));
      case OpKind::kMemoryReleased: return put(output_, "release {}", memory_of(segment_of(op)));
      case OpKind::kMark:
        return put(output_, "mark {}", to_word(texts_[static_cast<TextId>(op.block)]));
    }
  }

  const Texts& texts_;
  const DeviceTrace& device_;
  Output& output_;
  std::vector<Written> blocks_;
};

// Only those of requests: a snapshot has stacks for frees too.
void write_stacks(const Trace& trace, Output& output) {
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
    }
  }
}

}  // namespace

void write_text_trace(const Trace& trace, Output& output) {
  put(output, "{} {} recorded", kTraceHeader, kTraceFormatVersion);
  if (!trace.torch_version.empty()) put(output, "pytorch {}", to_word(trace.torch_version));
  for (const std::string& caveat : trace.caveats) put(output, "caveat {}", to_word(caveat));
  write_stacks(trace, output);
  for (const DeviceTrace& device : trace.devices) DeviceWriter(trace, device, output).write();
  put(output, "end");
}

}  // namespace caulk::trace
