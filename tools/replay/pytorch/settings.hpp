// PyTorch's allocator settings, and the sizes that follow from them.
#pragma once

#include <array>
#include <cstddef>
#include <optional>
#include <string_view>

#include "caulk/types.hpp"
#include "tools/trace/pytorch_sizes.hpp"

namespace caulk::replay::pytorch {

struct Settings {
  std::size_t max_split_size = kUnlimited;
  std::optional<std::size_t> max_non_split_rounding;
  // The size of a shared large segment, and of a large expandable page.
  std::size_t large_segment = pytorch_sizes::kLargeSegment;
  // One for each power of two from 1 MiB.
  std::array<std::size_t, 16> divisions{};
  double garbage_collection_threshold = 0;
  double memory_fraction = 1;
  bool expandable_segments = false;

  // Settings that PYTORCH_CUDA_ALLOC_CONF has no key for.

  // PyTorch takes 9/8 of the card. A fixed 1 TiB card keeps placement independent of the capacity.
  std::size_t range_size = kTiB / 8 * 9;
  // From about 2.13, equal free blocks are taken from the oldest segment, not the lowest address.
  bool prefers_oldest_segment = false;

  // Reads a PYTORCH_CUDA_ALLOC_CONF string. Throws `Error`, naming the key.
  static Settings parse(std::string_view text);

  std::size_t block_size(std::size_t request) const;
  std::size_t segment_size(std::size_t block_size) const;
  // Whether a request may take the best free block that the search found.
  bool accepts(std::size_t block_size, std::size_t found) const;
  bool splits(std::size_t block_size, std::size_t found) const;
};

}  // namespace caulk::replay::pytorch
