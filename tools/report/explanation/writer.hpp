// Writes the answer to one message. It has a `write` for each kind of finding, so that one that
// lacks its sentences does not compile.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "tools/diagnose/moment/messages/explanation.hpp"
#include "tools/report/advice.hpp"
#include "tools/report/answer.hpp"
#include "tools/report/quantities.hpp"

namespace caulk::report::explanation {

using namespace diagnose;  // NOLINT(google-build-using-namespace): this folder words its types.

Answer answer_to(const Explanation& moment);

// In failures.cpp.
void write(const OversizedRequest& finding, const Explanation& moment, Answer& answer);
void write(const TensorTooLong& finding, const Explanation& moment, Answer& answer);
void write(const CapReached& finding, const Explanation& moment, Answer& answer);
void write(const Fragmentation& finding, const Explanation& moment, Answer& answer);
void write(const CardFull& finding, const Explanation& moment, Answer& answer);
void write(const HeldOutside& finding, const Explanation& moment, Answer& answer);
void write(const HeldByMetal& finding, const Explanation& moment, Answer& answer);
void write(const PredictionsPileUp& finding, const Explanation& moment, Answer& answer);

// In doubts.cpp.
void write(const RefusedThoughFree& finding, const Explanation& moment, Answer& answer);
void write(const TooFewFigures& finding, const Explanation& moment, Answer& answer);
void write(const UnknownError& finding, const Explanation& moment, Answer& answer);
void write(const Recovered& finding, const Explanation& moment, Answer& answer);

// In tables.cpp, notices.cpp and libraries.cpp.
void write(const TableReading& finding, const Explanation& moment, Answer& answer);
void write(const MonitorReading& finding, const Explanation& moment, Answer& answer);
void write(const Noticed& finding, const Explanation& moment, Answer& answer);
void write(const LibraryFailed& finding, const Explanation& moment, Answer& answer);

// For the start of a sentence, as in "GPU 0".
std::string gpu_of(const Message& message);
// Such as "PyTorch's cache".
std::string_view cache_of(const Message& message);
// Such as "rank 3".
std::vector<std::string> sources_of(const Explanation& explanation);

// Adds how to need less, unless the phase has advice that takes its place.
void add_remedy(const Explanation& moment, Answer& answer);
// The setting that works against fragmentation, for that allocator and platform.
std::string how_to_defragment(const Explanation& moment);
std::vector<std::string> limits_of(const Explanation& moment);

struct LibraryRow {
  std::string_view key;
  std::string_view name;
  // What makes the job smaller.
  std::string_view remedy{};
  // What the library can be told about the card.
  std::string_view setting{};
  std::string_view on_limit{};
};
LibraryRow library_row(Library library);

// The character that a bar is drawn with.
enum class Ink : char { kTensors = '#', kOutside = '=', kOther = '.' };

// A part of the card's memory.
struct Bar {
  std::string label;
  std::size_t bytes = 0;
  Ink ink = Ink::kOther;
  std::string remark{};
};

// Draws each bar to its share of them all.
std::vector<Fact> drawn(const std::vector<Bar>& bars);
// Adds the bars of a message, and evidence on any figure that is odd.
void draw_card(const Explanation& moment, Answer& answer);
// Lists the figures of a message that has too few to draw.
void add_stated_figures(const Message& message, Answer& answer);

}  // namespace caulk::report::explanation
