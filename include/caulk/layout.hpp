// Where an allocator's memory is at one moment.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "caulk/types.hpp"

namespace caulk {

enum class Use : std::uint8_t { kIdle, kLive, kPending };

struct BlockView {
  Extent extent;
  Use use = Use::kIdle;
  /// 0 if idle.
  std::size_t requested = 0;
};

/// A segment, or an unbroken run of pages.
struct Region {
  Extent extent;
  Stream stream;
  PoolId pool = PoolId::kDefault;
  /// It serves requests of up to 1 MiB.
  bool is_small = false;
  bool is_pages = false;
  /// They tile it, in address order.
  std::vector<BlockView> blocks{};
  /// Higher for memory that was obtained later. Runs of pages in one reservation share a number.
  std::uint64_t serial = 0;
};

}  // namespace caulk
