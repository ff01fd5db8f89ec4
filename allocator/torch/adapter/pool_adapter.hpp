// The third layer: the pools behind CUDA graphs, MemPool and torch.compile.
#pragma once

#include <unordered_set>
#include <vector>

#include "allocator/torch/adapter/history_adapter.hpp"
#include "allocator/torch/adapter/pool_source.hpp"

namespace caulk::torch {

class PoolAdapter : public HistoryAdapter {
 public:
  void beginAllocateToPool(c10::DeviceIndex device, c10::cuda::MempoolId_t pool,
                           TorchFilter filter) override {
    cudaStream_t current = c10::cuda::getCurrentCUDAStream(device);
    cudaStreamCaptureStatus status = cudaStreamCaptureStatusNone;
    C10_CUDA_CHECK(cudaStreamIsCapturing(current, &status));
    gpu(device).pools.begin_scope(pool, std::move(filter), current,
                                  status != cudaStreamCaptureStatusNone);
  }

  void endAllocateToPool(c10::DeviceIndex device, c10::cuda::MempoolId_t pool) override {
    gpu(device).pools.end_scope(pool);
  }
  void releasePool(c10::DeviceIndex device, c10::cuda::MempoolId_t pool) override {
    gpu(device).pools.release(pool);
  }
  int getPoolUseCount(c10::DeviceIndex device, c10::cuda::MempoolId_t pool) override {
    return gpu(device).pools.uses(pool);
  }

#if CAULK_TORCH_MINOR >= 11
  using SourceAllocator = std::shared_ptr<native::CUDAAllocator>;
#else
  using SourceAllocator = native::CUDAAllocator*;
#endif
  void createOrIncrefPool(c10::DeviceIndex device, c10::cuda::MempoolId_t pool,
                          SourceAllocator source) override {
    gpu(device).pools.retain(pool, PoolSource::from(source, device));
  }

  // A pool's idle pages already serve any request that would otherwise fail.
#if CAULK_TORCH_MINOR >= 11
  void setUseOnOOM(c10::DeviceIndex /*device*/, c10::cuda::MempoolId_t /*pool*/,
                   bool /*is_on*/) override {}
#else
  void setUseOnOOM(c10::DeviceIndex /*device*/, c10::cuda::MempoolId_t /*pool*/) override {}
#endif

#if CAULK_TORCH_MINOR >= 10
  void setNoSplit(c10::DeviceIndex /*device*/, c10::cuda::MempoolId_t /*pool*/) override {
    TORCH_WARN_ONCE("Caulk ignores MemPool's no_split");
  }
#endif

  bool checkPoolLiveAllocations(c10::DeviceIndex device, c10::cuda::MempoolId_t pool,
                                const std::unordered_set<void*>& expected) override {
    std::unordered_set<void*> live;
    for (const BlockView& block : live_blocks(device, pool))
      live.insert(pointer_to(block.extent.begin));
    return live == expected;
  }

  std::shared_ptr<native::AllocatorState> getCheckpointState(c10::DeviceIndex device,
                                                             c10::cuda::MempoolId_t pool) override {
    const auto checkpoint = std::make_shared<Checkpoint>();
    checkpoint->pool = pool;
    checkpoint->blocks = live_blocks(device, pool);
    return checkpoint;
  }

  // A graph's pool never moves or shrinks, so each block's place is still there.
  native::CheckpointDelta setCheckpointPoolState(
      c10::DeviceIndex device, std::shared_ptr<native::AllocatorState> state) override {
    const auto* const checkpoint = dynamic_cast<const Checkpoint*>(state.get());
    TORCH_CHECK(checkpoint != nullptr, "the checkpoint was not made by Caulk");
    const History::Call call(history_, RecordContext::STATE);
    caulk::Allocator& allocator = gpu(device).allocator;
    native::CheckpointDelta delta;
    for (const BlockView& block : live_blocks(device, checkpoint->pool)) {
      allocator.deallocate(delta.ptrs_freed.emplace_back(pointer_to(block.extent.begin)));
    }
    for (const BlockView& block : checkpoint->blocks) {
      allocator.allocate_at(pointer_to(block.extent.begin), block.requested);
      delta.dataptrs_allocd.push_back(own(pointer_to(block.extent.begin), device));
    }
    return delta;
  }

#if CAULK_TORCH_MINOR >= 13
  c10::DataPtr allocateWithAddress(size_t size, void* address) override {
    const c10::DeviceIndex device = current_device();
    if (size == 0) return own(nullptr, device);
    const History::Call call(history_, RecordContext::STATE);
    gpu(device).allocator.allocate_at(address, size);
    return own(address, device);
  }
#endif

 private:
  struct Checkpoint : native::AllocatorState {
    MempoolId pool;
    std::vector<BlockView> blocks;
  };

  std::vector<BlockView> live_blocks(c10::DeviceIndex device, MempoolId name) {
    const PoolId pool = gpu(device).pools.find(name);
    std::vector<BlockView> live;
    gpu(device).allocator.inspect([&](const std::vector<Region>& regions) {
      for (const Region& region : regions) {
        for (const BlockView& block : region.blocks) {
          if (region.pool == pool && block.use == Use::kLive) live.push_back(block);
        }
      }
    });
    return live;
  }
};

}  // namespace caulk::torch
