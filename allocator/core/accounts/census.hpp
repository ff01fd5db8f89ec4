// How many live blocks there are of each size, for the error that names the largest holders.
//
// The fast path only notes which blocks have changed. So a refusal pays for what has happened since
// the last one, and not for all that is live.
#pragma once

#include <cstddef>
#include <vector>

#include "absl/container/btree_set.h"
#include "absl/container/flat_hash_map.h"
#include "allocator/core/blocks/heap.hpp"
#include "caulk/error.hpp"

namespace caulk::core {

class Census {
 public:
  explicit Census(Heap& heap) : heap_(heap) {}

  // Up to `count` sizes: those that hold the most, and among equals the smaller.
  std::vector<Holder> largest_holders(std::size_t count);

  void verify() const;

 private:
  struct HoldsMore {
    bool operator()(const Holder& one, const Holder& other) const;
  };

  void catch_up();
  void add(std::size_t size, std::ptrdiff_t blocks);

  Heap& heap_;
  // By size. Neither of these has a size of which no block is live.
  absl::flat_hash_map<std::size_t, std::size_t> counts_;
  absl::btree_set<Holder, HoldsMore> ranking_;
};

}  // namespace caulk::core
