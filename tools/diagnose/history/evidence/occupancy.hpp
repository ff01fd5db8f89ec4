// Where reserved memory is at one moment, and which blocks hold free space in place.
#pragma once

#include <cstddef>
#include <optional>
#include <vector>

#include "tools/diagnose/history/evidence/places.hpp"
#include "tools/diagnose/history/evidence/run.hpp"

namespace caulk::diagnose {

// With `requested`, the parts add up to `reserved`.
struct Breakdown {
  std::size_t reserved = 0;
  std::size_t requested = 0;
  std::size_t rounding = 0;
  std::size_t pending_frees = 0;
  // Free space in segments that live blocks hold in place, by where it is.
  std::size_t stranded = 0;
  std::size_t other_streams = 0;
  std::size_t private_pools = 0;
  // Whole idle segments and pages.
  std::size_t releasable = 0;

  std::size_t unusable() const { return stranded + other_streams + private_pools; }
  // For a model's parts, where the true total is known. The idle ones make up the difference.
  void fit_to(std::size_t true_total);
};

// A live block, and the free space around it.
struct Pin {
  Place place;
  Site site;
  std::size_t size = 0;
  std::size_t segment_size = 0;
  std::size_t blocks_in_segment = 0;
  std::size_t unusable = 0;
};

// The live blocks of one place, and the free space that they hold.
struct Obstacle {
  Pin example;
  std::size_t segments = 0;
  std::size_t unusable = 0;
};

struct Occupancy {
  Breakdown parts;
  // Worst first.
  std::vector<Pin> pins;
  // The largest gap that the request's own stream and pool could use.
  std::size_t largest_gap = 0;

  std::optional<Obstacle> worst_obstacle() const;
};

Occupancy occupancy_at(const Run& run, std::size_t moment);

}  // namespace caulk::diagnose
