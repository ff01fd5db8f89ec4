// What a workload is written with: requests, and chance that is the same on every machine.
#pragma once

#include <cstdint>
#include <random>
#include <utility>
#include <vector>

#include "tools/trace/builder.hpp"

namespace caulk::generate {

using trace::BlockNumber;
using Blocks = std::vector<BlockNumber>;

class Program {
 public:
  explicit Program(std::uint64_t seed) : random_(seed) {}

  // Both ends included. The standard distributions differ between libraries.
  std::size_t between(std::size_t least, std::size_t most) {
    return least + random_() % (most - least + 1);
  }
  // Mostly near `least`, as the lengths of texts are.
  std::size_t skewed(std::size_t least, std::size_t most) {
    return between(least, between(least, most));
  }

  BlockNumber allocate(std::size_t size, std::uint64_t stream = 0) {
    return builder_.allocate({.size = size, .stream = stream});
  }
  void free(BlockNumber block) { builder_.free(block); }
  void free(const Blocks& blocks) {
    for (const BlockNumber block : blocks) free(block);
  }
  // A workspace that is gone before the next request.
  void borrow(std::size_t size, std::uint64_t stream = 0) { free(allocate(size, stream)); }
  void record_stream(BlockNumber block, std::uint64_t stream) {
    builder_.add({.kind = Action::kRecordStream, .block = block, .stream = stream});
  }
  void empty_cache() { builder_.add({.kind = Action::kEmptyCache}); }

  PoolId create_pool() {
    const PoolId pool{++pools_};
    builder_.add({.kind = Action::kCreatePool, .pool = pool});
    return pool;
  }
  BlockNumber allocate_in(PoolId pool, std::size_t size) {
    return builder_.allocate({.size = size, .pool = pool});
  }
  void release_pool(PoolId pool) { builder_.add({.kind = Action::kReleasePool, .pool = pool}); }

  std::size_t size_of(BlockNumber block) const { return builder_.size_of(block); }

  trace::DeviceTrace finish() && { return std::move(builder_).finish(); }

 private:
  std::mt19937_64 random_;
  trace::Builder builder_{0};
  std::uint64_t pools_ = 0;
};

}  // namespace caulk::generate
