#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <optional>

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
  // Whether it is sure to exist until it is retired. Any other may be destroyed with no notice, so
  // its handle goes to the driver only during a *visit*: a call of the program's that names it.
  bool is_kept = true;
  // If it is not kept: whether a fence for the whole device would come after its work.
  bool is_covered_by_all = false;
  // It shares a block without the program's knowing, so it need not exist at that block's free.
  bool has_borrowed = false;
  // The driver's own number for it, as of the last visit.
  std::optional<std::uint64_t> identity;
  // Its handle has passed to another stream, so its fences say nothing of the earlier one's work.
  // A wait for the whole device clears this.
  bool is_in_doubt = false;

  // Those not yet seen to finish, oldest first.
  std::deque<Fence> fences;
  // The stream is done with all memory freed up to here.
  Tick finished{};

  bool has_finished(Tick freed_at) const { return freed_at <= finished; }
  // The same, for any stream that has had this handle.
  bool is_known_done_with(Tick freed_at) const { return !is_in_doubt && has_finished(freed_at); }
  bool has_fence_after(Tick freed_at) const {
    return has_finished(freed_at) || (!fences.empty() && freed_at <= fences.back().covers);
  }
};

}  // namespace caulk::core
