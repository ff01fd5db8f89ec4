// Managed memory. A real driver moves it to the host when the card is full, so it makes no request
// fail and takes none of the card's room. Programs may use its addresses on the host, so here they
// are the host's, and cost nothing until the host itself writes to them.
#pragma once

#include <cstddef>
#include <map>
#include <mutex>
#include <optional>

#include "caulk/device.hpp"

namespace caulk::simulated_gpu {

class ManagedMemory {
 public:
  struct Range {
    Extent extent;
    // The GPU that was current when it was made.
    int gpu = 0;
  };

  // Never destroyed: programs call CUDA during exit.
  static ManagedMemory& get();

  Address allocate(std::size_t size, int gpu);
  // False if no range starts there.
  bool free(Address start);

  std::optional<Range> range_at(Address address) const;
  std::size_t peak(int gpu) const;

 private:
  struct Use {
    std::size_t now = 0;
    std::size_t peak = 0;
  };

  mutable std::mutex mutex_;
  std::map<Address, Range> by_start_;
  std::map<int, Use> use_by_gpu_;
};

}  // namespace caulk::simulated_gpu
