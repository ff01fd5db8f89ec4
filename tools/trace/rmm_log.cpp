#include "tools/trace/rmm_log.hpp"

#include <algorithm>
#include <chrono>
#include <optional>
#include <vector>

#include "absl/strings/match.h"
#include "tools/trace/io/lines.hpp"
#include "tools/trace/text/words.hpp"

namespace caulk::trace {
namespace {

using Cells = std::vector<std::string_view>;

bool equal_but_for_case(std::string_view text, const char* word) {
  return absl::EqualsIgnoreCase({text.data(), text.size()}, word);
}

// No cell of RMM's holds a quotation mark, but a spreadsheet may put them around one.
void split(std::string_view line, char separator, Cells& cells) {
  cells.clear();
  bool is_quoted = false;
  for (std::size_t start = 0, end = 0; end <= line.size(); ++end) {
    if (end < line.size() && line[end] == '"') is_quoted = !is_quoted;
    if (end < line.size() && (is_quoted || line[end] != separator)) continue;
    std::string_view cell = line.substr(start, end - start);
    cell.remove_prefix(std::min(cell.size(), cell.find_first_not_of(" \t\"")));
    cells.push_back(cell.substr(0, cell.find_last_not_of(" \t\"") + 1));
    start = end + 1;
  }
}

struct Columns {
  static std::optional<Columns> from_header(std::string_view line) {
    Cells cells;
    for (const char separator : {',', ';', '\t', '|'}) {
      split(line, separator, cells);
      const auto find = [&](const char* name) {
        const auto is_it = [&](std::string_view cell) { return equal_but_for_case(cell, name); };
        return static_cast<std::size_t>(std::ranges::find_if(cells, is_it) - cells.begin());
      };
      const Columns found{separator,    cells.size(),   find("Action"), find("Pointer"),
                          find("Size"), find("Stream"), find("Time")};
      if (std::max({found.action, found.pointer, found.size}) < found.count) return found;
    }
    return std::nullopt;
  }

  char separator = ',';
  std::size_t count = 0;
  std::size_t action = 0;
  std::size_t pointer = 0;
  std::size_t size = 0;
  // Columns that a log may lack. A missing one has the index `count`.
  std::size_t stream = 0;
  std::size_t time = 0;
};

std::uint64_t handle_in(std::string_view cell, const char* what) {
  return cell == "(nil)" ? 0 : to_number(cell, what);
}

SnapshotEvent read_row(const Cells& cells, const Columns& columns) {
  if (cells.size() < columns.count) reject("it has {} of {} cells", cells.size(), columns.count);
  SnapshotEvent event;
  const std::string_view action = cells[columns.action];
  if (equal_but_for_case(action, "free")) {
    event.kind = Action::kFreeDone;
  } else if (equal_but_for_case(action, "allocate failure")) {
    event.kind = Action::kOutOfMemory;
  } else if (!equal_but_for_case(action, "allocate")) {
    reject("{} is not allocate, free or allocate failure", excerpt(action));
  }
  event.size = to_number(cells[columns.size], "the size");
  if (event.kind != Action::kOutOfMemory)
    event.address = Address{handle_in(cells[columns.pointer], "the pointer")};
  if (std::max(event.size, raw(event.address)) > kLargestNumber) reject("a number is out of range");
  if (columns.stream < columns.count) event.stream = handle_in(cells[columns.stream], "the stream");
  return event;
}

// RMM logs the time of day, as in 23:59:59.000001.
class LogClock {
 public:
  // In microseconds since the first row. A cell that a spreadsheet has rewritten adds no time.
  std::int64_t advance_to(std::string_view cell) {
    constexpr std::chrono::hours kDay{24};
    const std::optional<Time> now = time_of_day(cell);
    if (now && latest_) {
      // Threads log a little out of order, so only a long step back is midnight.
      const Time step = *now - *latest_;
      elapsed_ += step < -kDay / 2 ? step + kDay : step > kDay / 2 ? step - kDay : step;
    }
    if (now) latest_ = now;
    return elapsed_.count();
  }

 private:
  using Time = std::chrono::microseconds;

  static std::optional<Time> time_of_day(std::string_view cell) {
    if (cell.size() != std::string_view("23:59:59.000001").size()) return std::nullopt;
    const auto hours = as_number(cell.substr(0, 2));
    const auto minutes = as_number(cell.substr(3, 2));
    const auto seconds = as_number(cell.substr(6, 2));
    const auto fraction = as_number(cell.substr(9));
    if (!hours || !minutes || !seconds || !fraction) return std::nullopt;
    return std::chrono::hours(*hours) + std::chrono::minutes(*minutes) +
           std::chrono::seconds(*seconds) + Time(*fraction);
  }

  std::optional<Time> latest_;
  Time elapsed_{};
};

}  // namespace

bool is_rmm_log(std::string_view start) {
  while (!start.empty()) {
    if (Columns::from_header(take_line(start))) return true;
  }
  return false;
}

Snapshot read_rmm_log(Input& input, Trace& trace) {
  Snapshot snapshot;
  snapshot.has_layout = false;
  snapshot.policy = "rmm-pool";
  std::deque<SnapshotEvent>& events = snapshot.devices[0].events;
  std::optional<Columns> columns;
  Cells cells;
  LogClock clock;
  Lines lines(input);
  while (const std::optional<std::string_view> line = lines.next()) {
    if (!columns) {
      columns = Columns::from_header(*line);
      continue;
    }
    split(*line, columns->separator, cells);
    if (std::ranges::all_of(cells, &std::string_view::empty)) continue;
    try {
      SnapshotEvent event = read_row(cells, *columns);
      if (columns->time < columns->count) event.time = clock.advance_to(cells[columns->time]);
      if (event.size > 0) events.push_back(event);
    } catch (const Error& error) {
      // Each adaptor that logs to the file writes the header.
      if (Columns::from_header(*line)) continue;
      if (lines.is_terminated()) reject("line {}: {}", lines.number(), error.what());
      trace.caveats.push_back(
          fmt::format("The log is cut off in line {}, and was read up to there.", lines.number()));
    }
    input.check_memory(events.size() * sizeof(SnapshotEvent));
  }
  trace.caveats.emplace_back(
      "An RMM log has no stacks, segments, device or card size. No line of code can be named, and "
      "reserved memory is modelled, as for a pool.");
  return snapshot;
}

}  // namespace caulk::trace
