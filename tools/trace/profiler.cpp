#include "tools/trace/profiler.hpp"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "tools/trace/builder.hpp"

namespace caulk::trace {
namespace {

constexpr std::uint64_t kNanosecondsPerMicrosecond = 1000;

// In nanoseconds, bounded so that two can be added.
std::int64_t time_of(const Record& event, std::string_view key) {
  constexpr double kLatest = 4e18;
  const double time = event.real(key) * kNanosecondsPerMicrosecond;
  return std::isnan(time) ? 0 : static_cast<std::int64_t>(std::clamp(time, -kLatest, kLatest));
}

// From "train.py(12): main". Built-in functions have no such form.
std::optional<Frame> python_frame(std::string_view name) {
  // The profiler writes a module's name in place of the frame that calls it.
  if (name.starts_with("nn.Module: ")) return Frame{"torch/nn/modules/module.py", "_call_impl", 0};
  const std::size_t close = name.find("): ");
  const std::size_t open = name.rfind('(', close);
  if (close == std::string_view::npos || open == std::string_view::npos) return std::nullopt;
  Frame frame{name.substr(0, open), name.substr(close + 3)};
  std::from_chars(&name[open + 1], &name[close], frame.line);
  return frame;
}

// Gives each block an address where the trace has none: a free takes the latest block of its size.
class MadeUpAddresses {
 public:
  Address allocate(std::size_t size) { return by_size_[size].emplace_back(fresh()); }

  Address free(std::size_t size) {
    std::vector<Address>& live = by_size_[size];
    if (live.empty()) return fresh();
    const Address address = live.back();
    live.pop_back();
    return address;
  }

 private:
  Address fresh() { return Address{++count_}; }

  absl::flat_hash_map<std::size_t, std::vector<Address>> by_size_;
  std::size_t count_ = 0;
};

}  // namespace

std::optional<Value> ProfilerReader::compact(Value dict) {
  const Record event(tree_, dict, "trace event", events_seen_);
  if (!event.has("ph")) return std::nullopt;
  ++events_seen_;
  const std::string_view name = event["name"].kind == ValueKind::kText ? event.text("name") : "";
  if (name == "[memory]" || name == "[OutOfMemory]") {
    add_change(event, name != "[memory]");
  } else if (event.find_text("ph") == "X") {
    add_span(event, name, event.find_text("cat").value_or(""));
  }
  return Value{ValueKind::kDropped};
}

void ProfilerReader::add_change(const Record& event, bool is_refused) {
  const std::optional<Record> figures = event.find_record("args");
  if (!figures) event.fail("args", "is missing");
  const std::int64_t device = figures->find_integer("Device Id").value_or(-1);
  const std::int64_t bytes = figures->find_integer("Bytes").value_or(0);
  const bool is_host = figures->find_integer("Device Type").value_or(0) == 0;
  has_host_memory_ |= is_host;
  if (is_host || device < 0 || bytes == 0) return;
  constexpr auto kMost = static_cast<std::int64_t>(kLargestNumber);
  if (bytes < -kMost || bytes > kMost) figures->fail("Bytes", "is out of range");
  changes_.push_back({.time = time_of(event, "ts"),
                      .thread = event["tid"].bits,
                      .device = checked_device(static_cast<std::uint64_t>(device)),
                      .is_refused = is_refused,
                      .bytes = bytes,
                      .address = figures->find_size("Addr"),
                      .allocated = figures->find_size("Total Allocated"),
                      .reserved = figures->find_size("Total Reserved").value_or(0)});
}

void ProfilerReader::add_span(const Record& event, std::string_view name,
                              std::string_view category) {
  // Copies of the host's spans, on the device's clock.
  if (category == "gpu_user_annotation") return;
  const std::int64_t begin = time_of(event, "ts");
  std::optional<Frame> frame;
  if (category == "python_function") {
    frame = python_frame(name);
    has_python_ = true;
  } else if (name.starts_with("autograd::engine::")) {
    frame = {"", "torch::autograd::Engine::evaluate_function", 0};
  } else if (category == "user_annotation" || name.starts_with("ProfilerStep#") ||
             name.starts_with("Optimizer.")) {
    marks_.push_back({begin, trace_.stacks.texts.add(name)});
  }
  if (!frame) return;
  spans_[event["tid"].bits].push_back(
      {begin, begin + time_of(event, "dur"), trace_.stacks.add_frame(*frame)});
}

void ProfilerReader::find_stacks() {
  constexpr std::size_t kDeepest = 1000;
  struct Thread {
    std::size_t next = 0;
    std::vector<Span> open;
  };
  for (auto& [thread, spans] : spans_) {
    std::ranges::stable_sort(spans, {},
                             [](const Span& each) { return std::pair(each.begin, -each.end); });
  }
  std::map<std::uint64_t, Thread> threads;
  std::vector<FrameId> frames;
  for (Change& change : changes_) {
    if (change.bytes < 0) continue;
    const std::vector<Span>& spans = spans_[change.thread];
    auto& [next, open] = threads[change.thread];
    std::erase_if(open, [&](const Span& each) { return each.end < change.time; });
    for (; next < spans.size() && spans[next].begin <= change.time; ++next) {
      if (spans[next].end >= change.time && open.size() < kDeepest) open.push_back(spans[next]);
    }
    frames.clear();
    for (auto span = open.rbegin(); span != open.rend(); ++span) frames.push_back(span->frame);
    change.stack = trace_.stacks.add(frames);
  }
}

DeviceSnapshot ProfilerReader::replay_device(int device) {
  DeviceSnapshot snapshot;
  MadeUpAddresses made_up;
  absl::flat_hash_map<Address, std::size_t> live;
  std::optional<std::size_t> allocated;
  std::size_t reserved = 0;
  for (const Change& change : changes_) {
    if (change.device != device) continue;
    SnapshotEvent& event = snapshot.events.emplace_back();
    event.stack = change.stack;
    event.size = static_cast<std::size_t>(std::abs(change.bytes));
    event.time = change.time;
    allocated = change.allocated;
    snapshot.stated_peak_reserved = std::max(snapshot.stated_peak_reserved, change.reserved);
    if (change.is_refused) {
      event.kind = Action::kOutOfMemory;
    } else if (change.bytes > 0) {
      event.address = change.address ? Address{*change.address} : made_up.allocate(event.size);
      live[event.address] = event.size;
      if (std::exchange(reserved, change.reserved) != change.reserved)
        snapshot.stated_reserved[change.time] = change.reserved;
    } else {
      event.kind = Action::kFreeDone;
      event.address = change.address ? Address{*change.address} : made_up.free(event.size);
      live.erase(event.address);
    }
  }
  // The part of the stated total that no event explains was there all along.
  std::size_t unseen = allocated.value_or(0);
  for (const auto& [address, size] : live) unseen -= std::min(unseen, size);
  if (unseen > 0) snapshot.blocks.push_back({.requested = unseen});
  snapshot.marks = marks_;
  return snapshot;
}

void ProfilerReader::add_caveats(const Change& last) {
  std::vector<std::string>& caveats = trace_.caveats;
  caveats.push_back(fmt::format(
      "A profiler trace has no segments, streams or allocator settings, and its sizes are rounded. "
      "{}",
      last.reserved > 0
          ? "It states how much is reserved, but how that is laid out is modelled, on one stream."
          : "Reserved memory is modelled, on one stream, and may differ from the run's."));
  caveats.emplace_back(
      last.allocated
          ? "Memory that was held throughout the profile is counted as one block."
          : "It has no addresses or totals: frees are matched to requests by size, and memory that "
            "was held throughout the profile, such as the weights, is missing from every figure.");
  if (has_python_) caveats.emplace_back("Its line numbers are those where each function begins.");
}

Snapshot ProfilerReader::finish(Value root) && {
  if (changes_.empty() && has_host_memory_) {
    reject(
        "this profile is of the CPU alone: all its memory events are the host's; profile steps "
        "that run on the GPU, with ProfilerActivity.CUDA, or record them with caulk run");
  }
  if (changes_.empty()) {
    reject(
        "this profiler trace has no GPU memory events; record it with profile_memory=True and "
        "ProfilerActivity.CUDA, or use caulk run");
  }
  std::ranges::stable_sort(changes_, {}, &Change::time);
  find_stacks();
  Snapshot snapshot;
  snapshot.has_layout = false;
  snapshot.ticks_per_microsecond = kNanosecondsPerMicrosecond;
  snapshot.may_lack_events = true;
  for (const Change& change : changes_) {
    if (!snapshot.devices.contains(change.device)) {
      snapshot.devices[change.device] = replay_device(change.device);
    }
  }
  const std::span<const Value> cards = root.kind == ValueKind::kDict
                                           ? Record(tree_, root, "trace").list("deviceProperties")
                                           : std::span<const Value>();
  for (std::size_t i = 0; i < cards.size(); ++i) {
    const Record card(tree_, cards[i], "device", i);
    const auto used = snapshot.devices.find(checked_device(card.find_size("id").value_or(i)));
    if (used != snapshot.devices.end()) used->second.card = card.find_size("totalGlobalMem");
  }
  add_caveats(changes_.back());
  return snapshot;
}

}  // namespace caulk::trace
