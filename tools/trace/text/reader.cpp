#include <map>
#include <utility>
#include <vector>

#include "caulk/history.hpp"
#include "tools/trace/io/lines.hpp"
#include "tools/trace/text/device_reader.hpp"
#include "tools/trace/text/note_words.hpp"
#include "tools/trace/text/text_trace.hpp"

namespace caulk::trace {
namespace {

class TextReader {
 public:
  TextReader(Input& input, Trace& trace) : input_(input), lines_(input), trace_(trace) {}

  void read() && {
    bool is_cut = false;
    try {
      is_cut = !read_lines();
    } catch (const Error& error) {
      if (lines_.is_terminated() || !has_header_)
        reject("line {}: {}", lines_.number(), error.what());
      is_cut = true;
      trace_.caveats.push_back(fmt::format("In the last line, {}.", error.what()));
    }
    if (is_cut) {
      trace_.caveats.push_back(
          fmt::format("The trace is cut off at line {}, as by a crash, and was read up to there.",
                      lines_.number()));
    }
    for (auto& [device, reader] : readers_) trace_.devices.push_back(std::move(reader).finish());
  }

 private:
  // False if a program wrote the trace and did not get to its end.
  bool read_lines() {
    constexpr std::size_t kLinesPerCheck = 1 << 14;
    std::size_t events = 0;
    std::size_t bytes_held = 0;
    while (const std::optional<std::string_view> text = lines_.next()) {
      LineWords line(*text);
      if (line.is_empty()) continue;
      const std::string_view verb = line.word("the event");
      // A number may have lost its last digits.
      if (awaits_end_ && !lines_.is_terminated() && verb != "end") break;
      read_line(verb, line);
      line.finish();
      bytes_held += verb == "holder" ? sizeof(NamedHolder) : sizeof(Op);
      if (++events % kLinesPerCheck == 0) input_.check_memory(bytes_held);
    }
    return !awaits_end_;
  }

  void read_line(std::string_view verb, LineWords& line) {
    if (!has_header_) return read_header(line);
    if (verb == "device") {
      device_ = checked_device(line.number("the device"));
      current_ = nullptr;
    } else if (verb == "frame") {
      read_frame(line);
    } else if (verb == "stack") {
      read_stack(line);
    } else if (verb == "label") {
      read_label(line);
    } else if (verb == "pytorch") {
      trace_.torch_version = line.text("the version");
    } else if (verb == "caveat") {
      trace_.caveats.push_back(line.text("the caveat"));
    } else if (verb == "process") {
      trace_.process = notes_from_words<ProcessNotes>(line);
    } else if (verb == "program") {
      trace_.program = notes_from_words<ProgramNotes>(line);
    } else if (verb == "end") {
      awaits_end_ = false;
    } else {
      if (current_ == nullptr) {
        current_ =
            &readers_.try_emplace(device_, device_, stacks_, trace_.stacks.texts).first->second;
      }
      current_->read(verb, line);
    }
  }

  void read_header(LineWords& line) {
    const std::uint64_t version = line.number("the format's version");
    if (version == 0 || version > kTraceFormatVersion) {
      reject("the trace has format version {}, and this Caulk reads versions 1 to {}", version,
             kTraceFormatVersion);
    }
    awaits_end_ = line.flag("recorded");
    has_header_ = true;
  }

  void read_frame(LineWords& line) {
    const std::uint64_t number = line.number("the frame");
    const std::string file = line.text("the file");
    const auto at = static_cast<std::uint32_t>(line.number("the line"));
    frames_[number] = trace_.stacks.add_frame({file, line.text("the function"), at});
  }

  void read_stack(LineWords& line) {
    const std::uint64_t number = line.number("the stack");
    std::vector<FrameId> frames;
    while (!line.is_empty()) {
      const std::uint64_t frame = line.number("the frame");
      if (!frames_.contains(frame)) reject("frame {} was not declared", frame);
      frames.push_back(frames_[frame]);
    }
    stacks_[number] = trace_.stacks.add(frames);
  }

  void read_label(LineWords& line) {
    const std::uint64_t number = line.number("the stack");
    if (number != 0 && !stacks_.contains(number)) reject("stack {} was not declared", number);
    trace_.stacks.note_label(number == 0 ? StackId::kNone : stacks_[number],
                             line.text("the label"));
  }

  Input& input_;
  Lines lines_;
  Trace& trace_;
  bool has_header_ = false;
  bool awaits_end_ = false;
  absl::flat_hash_map<std::uint64_t, FrameId> frames_;
  DeclaredStacks stacks_;
  std::map<int, DeviceReader> readers_;
  int device_ = 0;
  DeviceReader* current_ = nullptr;
};

}  // namespace

bool is_text_trace(std::string_view start) {
  while (!start.empty()) {
    LineWords line(take_line(start));
    if (!line.is_empty()) return line.word("the header") == kTraceHeader;
  }
  return false;
}

void read_text_trace(Input& input, Trace& trace) { TextReader(input, trace).read(); }

}  // namespace caulk::trace
