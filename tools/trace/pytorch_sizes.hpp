// The sizes that PyTorch's caching allocator works in, by its default settings.
#pragma once

#include <cstddef>

#include "caulk/types.hpp"

namespace caulk::pytorch_sizes {

// Every request is rounded up to a multiple of this.
inline constexpr std::size_t kSmallestBlock = 512;
// Requests up to this go to the small pool. A large block keeps any rest of up to this size.
inline constexpr std::size_t kLargestSmallBlock = kMiB;
// The small pool's segment and expandable page, and the unit of segments that are cut to a request.
inline constexpr std::size_t kSmallSegment = 2 * kMiB;
// Large requests under this share a segment.
inline constexpr std::size_t kSmallestUnshared = 10 * kMiB;
// The segment that requests under `kSmallestUnshared` share, and the large pool's expandable page.
inline constexpr std::size_t kLargeSegment = 20 * kMiB;

constexpr std::size_t rounded(std::size_t request) { return round_up(request, kSmallestBlock); }

}  // namespace caulk::pytorch_sizes
