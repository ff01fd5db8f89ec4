// The pools, and the scopes that send requests to them.
#pragma once

#include <map>
#include <vector>

#include "allocator/core/blocks/heap.hpp"
#include "allocator/core/pools/pool.hpp"
#include "caulk/allocator.hpp"

namespace caulk::core {

class PoolTable {
 public:
  PoolTable(Heap& heap, Backing& default_backing);

  bool has_scopes() const { return !scopes_.empty(); }
  // The pool for a request that names none.
  Pool& route(Stream stream);

  // These throw `Error` for a pool that is unknown or released, or in the wrong state.
  Pool& get(PoolId id);
  void begin_scope(PoolId id, StreamFilter filter, bool is_capture, Backing& for_graphs);
  void end_scope(PoolId id);
  void release(PoolId id);

  Pool& create(PoolKind kind, Backing& backing);
  // Forgets released pools that hold no more memory.
  void forget_spent();

  bool is_capturing(const Pool& pool) const;
  // In the order of their creation, the default pool first.
  const std::map<PoolId, Pool>& all() const { return pools_; }
  std::map<PoolId, Pool>& all() { return pools_; }

 private:
  struct Scope {
    Pool* pool = nullptr;
    StreamFilter filter;
    bool is_capture = false;
  };

  bool has_scope(const Pool& pool) const;
  Pool& get_private(PoolId id);
  void forget_if_spent(PoolId id);

  Heap& heap_;
  std::map<PoolId, Pool> pools_;
  Pool& default_;
  std::vector<Scope> scopes_;
  std::uint64_t last_id_ = 0;
};

}  // namespace caulk::core
