// Compacts the frames, events and annotations of a snapshot as they are read.
#pragma once

#include <deque>
#include <map>
#include <optional>
#include <utility>
#include <vector>

#include "tools/trace/data/record.hpp"
#include "tools/trace/snapshot/snapshot.hpp"

namespace caulk::trace {

class SnapshotCompactor {
 public:
  SnapshotCompactor(Tree& tree, Stacks& stacks) : tree_(tree), stacks_(stacks) {}

  std::optional<Value> compact(Value dict);

  StackId stack_of(const Record& record);
  std::optional<PoolId> pool_of(const Record& record, std::string_view key);

  // A handle of kind `kEvent` is an index into this.
  std::deque<SnapshotEvent> events;
  // Each mark, with its device.
  std::vector<std::pair<int, Mark>> marks;
  std::map<PoolId, PoolKind> pools;
  // PyTorch 2.8 added the key `compile_context`, so it dates a snapshot.
  bool has_compile_context = false;

 private:
  Value compact_frame(const Record& frame);
  Value compact_event(const Record& record);
  Value compact_annotation(const Record& annotation);

  Tree& tree_;
  Stacks& stacks_;
  std::vector<FrameId> frames_;
  std::map<std::pair<std::uint64_t, std::uint64_t>, PoolId> pool_ids_;
  std::size_t events_seen_ = 0;
};

std::uint64_t stream_of(const Record& record);

}  // namespace caulk::trace
