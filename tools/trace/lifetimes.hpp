// Checks ops against the lives of streams, pools and captures, so that no policy meets an
// impossible one.
#pragma once

#include <cstdint>

#include "absl/container/flat_hash_set.h"
#include "tools/trace/limits.hpp"
#include "tools/trace/reject.hpp"
#include "tools/trace/trace.hpp"

namespace caulk::trace {

class Lifetimes {
 public:
  // Throws `Error`.
  void check(const Op& op) {
    if (!retired_.empty() && retired_.contains(op.stream))
      reject("stream {} has been retired", op.stream);
    if (op.kind == Action::kCreatePool) return create(op.pool);
    const bool needs_pool = op.kind == Action::kReleasePool || op.kind == Action::kBeginCapture;
    if ((op.pool != PoolId::kDefault || needs_pool) && !open_.contains(op.pool)) {
      reject("pool {} was not declared, or has been released", index_of(op.pool));
    }
    if (op.kind == Action::kRetireStream) {
      if (op.stream == 0) reject("the default stream cannot be retired");
      retired_.insert(op.stream);
    } else if (op.kind == Action::kReleasePool) {
      if (capturing_.contains(op.pool)) reject("the pool's capture has not ended");
      open_.erase(op.pool);
    } else if (op.kind == Action::kBeginCapture) {
      if (!capturing_.insert(op.pool).second) reject("the pool is already capturing");
    } else if (op.kind == Action::kEndCapture) {
      if (capturing_.erase(op.pool) == 0) reject("the pool is not capturing");
    }
  }

 private:
  void create(PoolId pool) {
    if (!used_.insert(pool).second) reject("pool {} already exists", index_of(pool));
    if (used_.size() > kMostPools) reject("there are over {} pools", kMostPools);
    open_.insert(pool);
  }

  absl::flat_hash_set<std::uint64_t> retired_;
  absl::flat_hash_set<PoolId> used_ = {PoolId::kDefault};
  absl::flat_hash_set<PoolId> open_;
  absl::flat_hash_set<PoolId> capturing_;
};

}  // namespace caulk::trace
