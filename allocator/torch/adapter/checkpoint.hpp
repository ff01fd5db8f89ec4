// The live blocks of a graph's pool, which torch.compile saves and later restores.
#pragma once

#include <unordered_set>
#include <vector>

#include "allocator/torch/adapter/requests.hpp"

namespace caulk::torch {

class Checkpoint final : public native::AllocatorState {
 public:
  Checkpoint(Gpu& gpu, MempoolId name) : name_(name) {
    const PoolId pool = gpu.pools.find(name);
    gpu.allocator.inspect([&](const std::vector<Region>& regions) {
      for (const Region& region : regions) {
        for (const BlockView& block : region.blocks) {
          if (region.pool == pool && block.use == Use::kLive) blocks_.push_back(block);
        }
      }
    });
  }

  static const Checkpoint& from(const native::AllocatorState* state) {
    const auto* const checkpoint = dynamic_cast<const Checkpoint*>(state);
    TORCH_CHECK(checkpoint != nullptr, "the checkpoint was not made by Caulk");
    return *checkpoint;
  }

  std::unordered_set<void*> pointers() const {
    std::unordered_set<void*> all;
    for (const BlockView& block : blocks_) all.insert(pointer_to(block.extent.begin));
    return all;
  }

  // A graph's pool never moves or shrinks, so each block's place is still there.
  native::CheckpointDelta restore(Gpu& gpu, Requests& requests) const {
    const Checkpoint present(gpu, name_);
    native::CheckpointDelta delta;
    for (const BlockView& block : present.blocks_) {
      requests.free(delta.ptrs_freed.emplace_back(pointer_to(block.extent.begin)));
    }
    for (const BlockView& block : blocks_) {
      requests.allocate_at(gpu, pointer_to(block.extent.begin), block.requested);
      delta.dataptrs_allocd.push_back(own(pointer_to(block.extent.begin), gpu.index));
    }
    return delta;
  }

 private:
  const MempoolId name_;
  std::vector<BlockView> blocks_;
};

}  // namespace caulk::torch
