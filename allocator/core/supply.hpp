// What the allocator does when an arena has no block for a request, cheapest remedy first.
#pragma once

#include <cstddef>
#include <memory>
#include <string>

#include "allocator/core/pages/page_backing.hpp"
#include "allocator/core/parts.hpp"
#include "allocator/core/pool.hpp"
#include "allocator/core/segment_backing.hpp"
#include "caulk/allocator.hpp"

namespace caulk::core {

// Calls need a DeviceScope. A block returned is free, large enough, and safe on the arena's stream.
class Supply {
 public:
  // Falls back to segments where pages do not work.
  explicit Supply(Parts& parts);

  Backing& backing_for(PoolKind kind);
  SegmentBacking& segments() { return segments_; }
  BackingInfo describe() const;

  // Takes back finished frees, then grows.
  Block* refill(Arena& arena, std::size_t size);
  // For when `refill` has failed. The block may lie in another arena of the same pool.
  Block* recover(Arena& arena, std::size_t size);

  void enable_peer_access(int peer);
  void release_idle();
  void release_all();

  // Returns the bytes that are reserved but lie under no block.
  std::size_t verify() const { return pages_ != nullptr ? pages_->verify() : 0; }

 private:
  Block* reuse_idle(Arena& arena, std::size_t size);
  Block* borrow(const Arena& arena, std::size_t size);
  bool outlast_released_graphs();

  Parts& parts_;
  SegmentBacking segments_;
  std::unique_ptr<PageBacking> pages_;
  std::string fallback_reason_;
};

}  // namespace caulk::core
