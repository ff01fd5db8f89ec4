// When each block of one device came and went. A moment is the index of an op, and means the
// instant before it.
#pragma once

#include <cstddef>
#include <vector>

#include "tools/trace/trace.hpp"

namespace caulk::diagnose {

inline constexpr std::size_t kNever = kUnlimited;

struct Allocation {
  std::size_t born = 0;
  std::size_t died = kNever;
  std::size_t size = 0;
  trace::StackId stack{};

  bool is_live_at(std::size_t moment) const { return born < moment && moment <= died; }
};

struct Lifetimes {
  explicit Lifetimes(const trace::DeviceTrace& device);

  // Indexed by block number, and so in order of birth.
  std::vector<Allocation> blocks;
  // Requested bytes at each moment.
  std::vector<std::size_t> live;
  // The first moment after the starting blocks.
  std::size_t begin = 0;
  std::size_t peak_reserved = 0;
  // When the allocator last grew to its peak.
  std::size_t fullest = 0;
};

}  // namespace caulk::diagnose
