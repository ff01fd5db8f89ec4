// Every judgement call on one moment, with its reason. Those of the allocator's own verdict are in
// allocator/history/verdict.cpp.
#pragma once

#include <cstddef>

#include "caulk/types.hpp"

namespace caulk::diagnose::thresholds {

// One part in so many.
struct Share {
  std::size_t parts = 1;

  // Divides the whole, since a size from a message can be too large to multiply.
  constexpr bool is_reached_by(std::size_t bytes, std::size_t whole) const {
    return bytes >= (whole + parts - 1) / parts;
  }
};

// Less of a card or a cache than this is ordinary waste, which a sound job has too. The allocator
// asks as much before it blames fragmentation.
inline constexpr Share kNotableShare{20};
// One tensor that is this much of the card is worth shrinking before the whole batch.
inline constexpr Share kDominantRequest{4};
// This much of the card outside the allocator is worth a look, even if it is not the cause.
inline constexpr Share kNotableOutside{5};
// With less of the peak in use, a table describes the aftermath and not the failure.
inline constexpr Share kStillAtPeak{2};

// The most that a CUDA context and its libraries take.
inline constexpr std::size_t kLargestContext = 3 * kGiB / 2;
// Most cards are smaller, so a larger request is suspect even where the card is not stated.
inline constexpr std::size_t kCommonCard = 32 * kGiB;
// No card that runs under Windows is larger.
inline constexpr std::size_t kLargestDesktopCard = 100 * kGiB;
// No card is this large.
inline constexpr std::size_t kBeyondAnyCard = kTiB;
// Caulk rounds a request up to pages or a segment, and its message rounds the figures, so a cap has
// to leave this much more than they add up to.
inline constexpr std::size_t kRoundingMargin = 64 * kMiB;
// PyTorch counts a whole segment against its limit, and the one for a small request is 20 MiB.
inline constexpr std::size_t kSegmentRounding = 20 * kMiB;

// With fewer ranks, there is no majority to differ from.
inline constexpr std::size_t kFewestRanksToCompare = 3;
// Uneven batches make a rank's figure differ from the median rank's, but by a smaller factor.
inline constexpr double kOddRatio = 1.5;

// Bounds the memory that a log takes. A real job has far fewer different messages.
inline constexpr std::size_t kMostDistinctMessages = 4096;
// Bounds the memory that a log takes. A real job has far fewer ranks in one log.
inline constexpr std::size_t kMostSources = 4096;

}  // namespace caulk::diagnose::thresholds
