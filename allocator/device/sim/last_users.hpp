// The work that last used each range of physical memory.
#pragma once

#include <vector>

#include "absl/container/btree_map.h"
#include "allocator/device/sim/memory.hpp"
#include "allocator/device/sim/timeline.hpp"

namespace caulk::sim {

struct PhysicalRun {
  PhysicalAddress begin = 0;
  PhysicalAddress end = 0;
};

class LastUsers {
 public:
  explicit LastUsers(const Timeline& timeline) : timeline_(timeline) {}

  void set(const PhysicalRun& run, const WorkSet& work);
  // Whether new work on `stream` is sure to run after them.
  bool come_before(const PhysicalRun& run, StreamId stream);

 private:
  struct Use {
    PhysicalRun run;
    Work work;
  };
  struct Range {
    PhysicalAddress end = 0;
    WorkSet work{};
  };
  using Ranges = absl::btree_map<PhysicalAddress, Range>;

  void drop_hidden_from_backlog();
  void apply_backlog();
  void overwrite(const PhysicalRun& run, const WorkSet& work);

  const Timeline& timeline_;
  Ranges ranges_;
  // Uses by one stream that `ranges_` does not show yet. A stream is ordered after itself, so they
  // can wait until another one asks.
  std::vector<Use> backlog_;
};

}  // namespace caulk::sim
