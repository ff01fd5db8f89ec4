#include "tools/logs/reader.hpp"

#include <algorithm>
#include <map>
#include <string>

#include "tools/logs/compact.hpp"
#include "tools/logs/labels.hpp"
#include "tools/logs/limits.hpp"
#include "tools/logs/parser.hpp"
#include "tools/logs/prefilter.hpp"
#include "tools/logs/tables.hpp"
#include "tools/trace/io/lines.hpp"

namespace caulk::logs {
namespace {

// Sorts the lines of a log by who wrote them, and hands over the messages in them as it goes.
class Demultiplexer {
 public:
  explicit Demultiplexer(std::function<void(Message)> take) : take_(std::move(take)) {}

  void add(std::string_view lines);
  // Nothing that is added later continues what came before.
  void finish() { flush(/*is_final=*/true); }

 private:
  struct Writer {
    SourceText buffer;
    std::vector<Message> tables;
    bool has_written_lately = false;
  };

  void add_line(std::string_view line, bool may_be_a_row);
  void flush(bool is_final);

  std::function<void(Message)> take_;
  std::map<std::optional<Source>, Writer> writers_;
  // A line with no label continues the one before.
  std::optional<Source> source_;
  std::size_t line_number_ = 0;
  std::size_t unparsed_ = 0;
};

void Demultiplexer::add(std::string_view lines) {
  std::string text(lines);
  unescape(text);
  const bool may_have_rows = may_have_tables(text);
  for (std::string_view rest = text; !rest.empty();) {
    if (const std::string_view line = trace::take_line(rest); !line.empty())
      add_line(line, may_have_rows);
  }
  if ((unparsed_ += lines.size()) >= kMostUnparsed) flush(/*is_final=*/false);
}

void Demultiplexer::add_line(std::string_view line, bool may_be_a_row) {
  std::string_view content = line;
  if (const std::optional<Source> source = strip_prefix(content)) source_ = source;
  Writer& writer = writers_[source_];
  ++line_number_;
  if (may_be_a_row) read_table_row(std::string(line), line_number_, writer.tables);
  SourceText& buffer = writer.buffer;
  const std::size_t begin = buffer.text.size();
  append_compacted(content, buffer.text);
  if (buffer.text.size() > begin) buffer.lines.emplace_back(begin, line_number_);
  writer.has_written_lately = true;
}

void Demultiplexer::flush(bool is_final) {
  std::vector<Message> found;
  for (auto entry = writers_.begin(); entry != writers_.end();) {
    auto& [source, writer] = *entry;
    const bool has_ended = is_final || !std::exchange(writer.has_written_lately, false);
    const std::size_t first = found.size();
    // The last table may yet get more rows.
    const auto whole_end = writer.tables.end() - (has_ended || writer.tables.empty() ? 0 : 1);
    std::copy_if(writer.tables.begin(), whole_end, std::back_inserter(found), has_content);
    writer.tables.erase(writer.tables.begin(), whole_end);
    parse_messages(writer.buffer, has_ended, found);
    for (std::size_t i = first; i < found.size(); ++i) found[i].source = source;
    entry = has_ended ? writers_.erase(entry) : std::next(entry);
  }
  std::ranges::stable_sort(found, {}, &Message::line);
  for (Message& message : found) take_(std::move(message));
  unparsed_ = 0;
}

}  // namespace

void read_log(trace::Input& input, const std::function<void(Message)>& on_message,
              const std::function<void(std::string_view)>& on_lines) {
  Demultiplexer demultiplexer(on_message);
  prefilter(input, [&](const Passage& passage) {
    if (passage.follows_a_gap) demultiplexer.finish();
    demultiplexer.add(passage.text);
    on_lines(passage.text);
  });
  demultiplexer.finish();
}

}  // namespace caulk::logs
