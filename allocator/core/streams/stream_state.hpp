#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>

#include "allocator/core/blocks/arena.hpp"
#include "caulk/device.hpp"

namespace caulk::core {

// An event on a stream. It comes after every free up to `covers`.
struct Fence {
  Event event{};
  Tick covers{};
};

// What the allocator knows of one stream. When the stream is retired and its work has finished, a
// new stream inherits this record, and with it the arenas.
struct StreamState : StreamName {
  // Its position in the StreamTable, which indexes each pool's arenas.
  std::size_t slot = 0;
  // For a per-thread stream, its thread; otherwise 0.
  std::uint64_t thread = 0;
  bool retired = false;

  // Those not yet seen to finish, oldest first.
  std::deque<Fence> fences;
  // The stream is done with all memory freed up to here.
  Tick finished{};

  bool has_finished(Tick freed_at) const { return freed_at <= finished; }
  bool has_fence_after(Tick freed_at) const {
    return has_finished(freed_at) || (!fences.empty() && freed_at <= fences.back().covers);
  }
};

}  // namespace caulk::core
