// Follows the program's blocks down to physical memory, where hazards show.
#pragma once

#include <cstddef>

#include "absl/container/btree_map.h"
#include "absl/container/flat_hash_map.h"
#include "absl/container/inlined_vector.h"
#include "allocator/device/sim/last_users.hpp"
#include "allocator/device/sim/memory.hpp"
#include "allocator/device/sim/rules.hpp"
#include "allocator/device/sim/timeline.hpp"

namespace caulk::sim {

class BlockWatch {
 public:
  BlockWatch(int ordinal, Rules& rules, Timeline& timeline, Memory& memory)
      : ordinal_(ordinal), rules_(rules), timeline_(timeline), memory_(memory) {}

  void begin(Address address, std::size_t size, StreamId stream);
  void use(Address address, StreamId stream);
  void end(Address address);
  // The program is done with the stream, so ending a block must put no more work on it.
  void forget_stream(StreamId stream);

 private:
  struct LiveBlock {
    std::size_t size = 0;
    std::optional<StreamId> stream;
    WorkSet work{};
    absl::InlinedVector<PhysicalRun, 1> runs{};
  };

  // False if the run overlaps a live one.
  bool claim(const PhysicalRun& run);

  const int ordinal_;
  Rules& rules_;
  Timeline& timeline_;
  Memory& memory_;
  absl::flat_hash_map<Address, LiveBlock> blocks_;
  // The end of each run of a live block, by its start.
  absl::btree_map<PhysicalAddress, PhysicalAddress> live_runs_;
  LastUsers last_users_{timeline_};
};

}  // namespace caulk::sim
