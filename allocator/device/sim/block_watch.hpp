// Follows the program's blocks down to physical memory, where hazards show.
#pragma once

#include <cstddef>

#include "absl/container/btree_map.h"
#include "absl/container/flat_hash_map.h"
#include "absl/container/inlined_vector.h"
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
  struct Run {
    PhysicalAddress begin = 0;
    PhysicalAddress end = 0;
  };
  struct LiveBlock {
    std::size_t size = 0;
    std::optional<StreamId> stream;
    WorkSet work{};
    absl::InlinedVector<Run, 1> runs{};
  };
  // Physical memory that a block holds now, or held last.
  struct Extent {
    PhysicalAddress end = 0;
    bool live = false;
    WorkSet work{};
  };
  using Extents = absl::btree_map<PhysicalAddress, Extent>;

  void check_and_claim(const Run& run, Address address, StreamId stream);
  void overwrite(const Run& run, Extent extent);
  void split_at(PhysicalAddress point);

  const int ordinal_;
  Rules& rules_;
  Timeline& timeline_;
  Memory& memory_;
  absl::flat_hash_map<Address, LiveBlock> blocks_;
  Extents extents_;
};

}  // namespace caulk::sim
