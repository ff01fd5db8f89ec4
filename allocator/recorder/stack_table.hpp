// Stores each distinct stack once, as a tree in which stacks share their callers.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/node_hash_set.h"
#include "allocator/recorder/flight_recorder.hpp"

namespace caulk::recorder {

// `kCut` stands for all the inner frames of a stack that came when the table was full.
enum class FrameId : std::uint32_t { kCut };

struct Frame {
  std::string_view file;
  std::string_view function;
  std::uint32_t line = 0;

  bool operator==(const Frame&) const = default;
  template <typename Hash>
  // NOLINTNEXTLINE(readability-identifier-naming): the name is Abseil's.
  friend Hash AbslHashValue(Hash hash, const Frame& frame) {
    return Hash::combine(std::move(hash), frame.file, frame.function, frame.line);
  }
};

struct Stacks {
  struct Node {
    StackId caller = StackId::kEmpty;
    FrameId innermost = FrameId::kCut;
  };

  const Frame& operator[](FrameId id) const { return frames[static_cast<std::size_t>(id)]; }
  const Node& operator[](StackId id) const { return nodes[static_cast<std::size_t>(id)]; }

  std::vector<Frame> frames{{"<not recorded>", "<not recorded>", 0}};
  std::vector<Node> nodes{1};
};

class StackTable {
 public:
  // Models have some thousands of each. Only recursion over data, or code that is generated without
  // end, fills this many, which take under 30 MiB.
  static constexpr std::size_t kMostEntries = 1 << 18;

  FrameId add_frame(Frame frame);
  // The stack in which `caller` has called `frame`.
  StackId extend(StackId caller, FrameId frame);

  // A copy stays true, and its texts last as long as the table.
  const Stacks& stacks() const { return stacks_; }

 private:
  Stacks stacks_;
  absl::node_hash_set<std::string> texts_;
  absl::flat_hash_map<Frame, FrameId> frame_ids_;
  absl::flat_hash_map<std::pair<StackId, FrameId>, StackId> stack_ids_;
};

}  // namespace caulk::recorder
