// How PyTorch gets memory from the driver and gives it back: whole segments, or expandable pages.
#pragma once

#include <cstddef>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "caulk/simulated_device.hpp"
#include "caulk/stats.hpp"
#include "tools/replay/policy.hpp"
#include "tools/replay/pytorch/blocks.hpp"
#include "tools/replay/pytorch/settings.hpp"

namespace caulk::replay::pytorch {

// Calls need a DeviceScope. Those that return a block return a free one, or null on a full card.
class Memory {
 public:
  Memory(SimulatedDevice& device, const Settings& settings, Blocks& blocks, MemoryWatcher announce)
      : device_(device), settings_(settings), blocks_(blocks), announce_(std::move(announce)) {}

  CachedBlock* add_segment(Cache& cache, Stream stream, std::size_t size);
  // Maps pages until the first possible place in the stream's ranges holds `size` bytes.
  CachedBlock* expand(Cache& cache, Stream stream, std::size_t size);

  // Reserves a new expandable range, as one unmapped block.
  CachedBlock& add_range(Cache& cache, Stream stream);
  // Maps pages under a part of the unmapped block `gap`.
  CachedBlock* map(CachedBlock& gap, Address address, std::size_t size);

  // Frees the free blocks that are whole segments, and unmaps the whole pages in expandable ones.
  void release(const std::vector<CachedBlock*>& free_blocks);

  const Gauge& reserved() const { return reserved_; }
  // The cards that would have granted and refused just what this one has.
  Capacities like_capacities() const { return like_capacities_; }

 private:
  CachedBlock* first_run_holding(const Cache& cache, Stream stream, std::size_t size);
  bool has_room_for(std::size_t size);
  void unmap_pages_in(CachedBlock& block);

  SimulatedDevice& device_;
  const Settings& settings_;
  Blocks& blocks_;
  const MemoryWatcher announce_;
  Gauge reserved_;
  Capacities like_capacities_;
  absl::flat_hash_map<Address, PageHandle> handles_;
};

}  // namespace caulk::replay::pytorch
