// Where a message says that the card's memory was.
#include <fmt/ranges.h>

#include <cmath>

#include "tools/report/explanation/writer.hpp"

namespace caulk::report::explanation {
namespace {

// The part of what PyTorch calls allocated that is in fact idle.
std::size_t idle_in_graph_pools(const Message& message) {
  return std::min(message.or_zero(Field::kPrivatePools), message.or_zero(Field::kAllocated));
}

std::vector<Bar> bars_of_card(const Explanation& moment) {
  const Message& message = moment.message;
  const Shortage& shortage = moment.shortage;
  const std::size_t in_graph_pools = idle_in_graph_pools(message);
  std::vector<Bar> bars = {{"Your tensors", shortage.allocated - in_graph_pools, Ink::kTensors}};
  if (in_graph_pools > 0) bars.push_back({"Idle in graph pools", in_graph_pools});
  if (message.shows_cache()) bars.push_back({std::string(cache_of(message)), moment.idle()});
  const std::string of_card = fmt::format("of {}", Bytes{shortage.device_total});
  if (message.has(Field::kFree)) {
    const char* const outside = message.form == Form::kCaulk ? "Outside Caulk" : "Outside PyTorch";
    bars.push_back(
        {message.shows_cache() ? outside : "Cache, or outside", moment.outside(), Ink::kOutside});
    bars.push_back({"Free", shortage.device_free, Ink::kOther, of_card});
  } else {
    bars.push_back({"Free, or outside", shortage.device_free, Ink::kOutside, of_card});
  }
  return bars;
}

void remark_on_figures(const Explanation& moment, std::vector<std::string>& evidence) {
  const Shortage& shortage = moment.shortage;
  if (shortage.reserved > shortage.device_total) {
    evidence.emplace_back(
        "PyTorch holds more than the card has. Either the driver has spilled into the host's "
        "memory, as on Windows and WSL, or a library has unmapped memory that PyTorch still "
        "counts, as vLLM does asleep.");
  }
  if (shortage.device_free > shortage.device_total) {
    evidence.emplace_back(
        "The driver reports more free than the card has, so its figures are in doubt.");
  }
  if (const std::size_t in_graph_pools = idle_in_graph_pools(moment.message);
      moment.is_notable(in_graph_pools)) {
    evidence.push_back(
        fmt::format("{} that PyTorch calls allocated is idle in CUDA graphs' pools. Capturing "
                    "fewer graphs frees it.",
                    Bytes{in_graph_pools}));
  }
}

}  // namespace

std::vector<Fact> drawn(const std::vector<Bar>& bars) {
  // Keeps a bar with its label to one line.
  constexpr double kLongestBar = 40;
  std::size_t total = 0;
  for (const Bar& bar : bars) total += bar.bytes;
  std::vector<Fact> facts;
  for (const Bar& bar : bars) {
    const auto length = static_cast<std::size_t>(std::ceil(kLongestBar * ratio(bar.bytes, total)));
    const char* const gap = length > 0 && !bar.remark.empty() ? " " : "";
    facts.push_back(
        {bar.label, bar.bytes, std::string(length, static_cast<char>(bar.ink)) + gap + bar.remark});
  }
  return facts;
}

void add_stated_figures(const Message& message, Answer& answer) {
  std::vector<std::string> figures;
  for (const auto& [field, word] :
       {std::pair(Field::kAllocated, "in use"), std::pair(Field::kReserved, "in its pool"),
        std::pair(Field::kFree, "free"), std::pair(Field::kAllowed, "allowed"),
        std::pair(Field::kTotal, "on the card"), std::pair(Field::kNeeded, "needed in all")}) {
    if (const std::optional<std::size_t> bytes = message[field])
      figures.push_back(fmt::format("{} {}", Bytes{*bytes}, word));
  }
  if (!figures.empty())
    answer.evidence.push_back(fmt::format("It states {}.", fmt::join(figures, ", ")));
}

void draw_card(const Explanation& moment, Answer& answer) {
  const Message& message = moment.message;
  if (!message.has(Field::kAllocated)) return;
  if (message.has(Field::kTotal)) {
    answer.facts = drawn(bars_of_card(moment));
    remark_on_figures(moment, answer.evidence);
  } else if (message.form == Form::kMetal) {
    answer.facts = drawn({{"Your tensors", moment.shortage.allocated, Ink::kTensors},
                          {"Other allocations", message.held_by_others()}});
  }
}

}  // namespace caulk::report::explanation
