// A model of the native CUDA caching allocator of PyTorch 2.10.
#pragma once

#include <cstddef>
#include <memory>
#include <set>

#include "absl/container/node_hash_map.h"
#include "tools/replay/policy.hpp"
#include "tools/replay/pytorch/blocks.hpp"
#include "tools/replay/pytorch/events.hpp"
#include "tools/replay/pytorch/memory.hpp"
#include "tools/replay/pytorch/settings.hpp"
#include "tools/trace/trace.hpp"

namespace caulk::replay::pytorch {

class PytorchPolicy final : public Policy {
 public:
  PytorchPolicy(std::shared_ptr<SimulatedDevice> device, const Settings& settings);

  std::optional<Address> allocate(std::size_t request, Stream stream, PoolId pool) override;
  void free(Address address) override;
  void record_stream(Address address, Stream stream) override;
  void empty_cache() override { release_cache(/*spares_default_pool=*/false); }
  void empty_released_pools() override { release_cache(/*spares_default_pool=*/true); }
  void set_backing(BackingKind backing) override {
    settings_.expandable_segments = backing == BackingKind::kPages;
  }
  void set_limit(std::size_t limit) override { limit_ = limit; }

  void create_pool(PoolId pool, PoolKind kind) override;
  void release_pool(PoolId pool) override { released_.insert(pool); }
  void begin_capture(PoolId /*pool*/) override { ++captures_; }
  void end_capture(PoolId /*pool*/) override { --captures_; }

  Usage usage() const override;

  // Calls that put the model into a recorded state; see pytorch_adoption.cpp. What does not fit the
  // model's rules is left out, and shows as a mismatch.

  void adopt_segment(const trace::Segment& segment, Stream stream);
  bool adopt_block(Address address, std::size_t size);
  // The size of the block that served `request` at `address`, given the room up to the next block.
  std::size_t size_taken(std::size_t request, Address address, std::size_t room);
  void release_range(Address address, std::size_t size);

 private:
  struct Pool {
    Cache small;
    Cache large;
    bool may_expand = true;
  };

  CachedBlock* search(Cache& cache, Stream stream, std::size_t size);
  CachedBlock* grow(Pool& pool, Cache& cache, Stream stream, std::size_t size);
  CachedBlock* grow_or_recover(Pool& pool, Cache& cache, Stream stream, std::size_t size);
  void take(CachedBlock& block, Address address, std::size_t size);
  bool release_oversize_blocks(const Cache& cache, Stream stream, std::size_t size);
  void collect_garbage();
  void release_cache(bool spares_default_pool);

  const std::shared_ptr<SimulatedDevice> device_;
  Settings settings_;
  Blocks blocks_{settings_.prefers_oldest_segment};
  Memory memory_{*device_, settings_, blocks_,
                 [this](const MemoryChange& change) { announce(change); }};
  Events events_{*device_, blocks_};
  absl::node_hash_map<PoolId, Pool> pools_;
  // The pools that were released and may still have memory.
  std::set<PoolId> released_;
  std::size_t limit_ = kUnlimited;
  std::size_t captures_ = 0;
  Gauge allocated_;
};

}  // namespace caulk::replay::pytorch
