// Reads the memory events of a PyTorch profiler trace, with stacks rebuilt from its Python spans.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <vector>

#include "tools/trace/data/record.hpp"
#include "tools/trace/snapshot/snapshot.hpp"

namespace caulk::trace {

class ProfilerReader {
 public:
  ProfilerReader(Tree& tree, Trace& trace) : tree_(tree), trace_(trace) {}

  // For each dict, as it is read.
  std::optional<Value> compact(Value dict);
  bool has_seen_events() const { return events_seen_ > 0; }
  // Throws `Error`.
  Snapshot finish(Value root) &&;

 private:
  struct Span {
    std::int64_t begin = 0;
    std::int64_t end = 0;
    FrameId frame{};
  };

  struct Change {
    std::int64_t time = 0;
    std::uint64_t thread = 0;
    int device = 0;
    bool is_refused = false;
    // Negative for a free.
    std::int64_t bytes = 0;
    std::optional<std::size_t> address;
    // The device's total after this change.
    std::optional<std::size_t> allocated;
    std::size_t reserved = 0;
    StackId stack = StackId::kNone;
  };

  void add_change(const Record& event, bool is_refused);
  void add_span(const Record& event, std::string_view name, std::string_view category);
  void find_stacks();
  DeviceSnapshot replay_device(int device);
  void add_caveats(const Change& last);

  Tree& tree_;
  Trace& trace_;
  std::size_t events_seen_ = 0;
  std::vector<Change> changes_;
  std::map<std::uint64_t, std::vector<Span>> spans_;
  std::vector<Mark> marks_;
  bool has_python_ = false;
  bool has_host_memory_ = false;
};

}  // namespace caulk::trace
