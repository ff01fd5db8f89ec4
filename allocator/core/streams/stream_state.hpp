#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <deque>

#include "allocator/core/blocks/arena.hpp"
#include "caulk/device.hpp"

namespace caulk::core {

// An event that comes after every free up to `covers`.
struct Fence {
  Event event{};
  Tick covers{};
};

// How far one stream, or the whole device, is known to have got.
struct Progress {
  // Those not yet seen to finish, oldest first.
  std::deque<Fence> fences;
  // It is done with all memory freed up to here.
  Tick finished{};

  bool has_finished(Tick freed_at) const { return freed_at <= finished; }
  bool has_fence_after(Tick freed_at) const {
    return has_finished(freed_at) || (!fences.empty() && freed_at <= fences.back().covers);
  }
};

enum class StreamKind : std::uint8_t {
  // It exists until it is retired, so it takes fences on its own handle.
  kKept,
  // It may be destroyed with no notice, and its handle may go to another stream. So its memory is
  // known to be unused only by the progress of the whole device.
  kForeign,
  // It has had its last fence.
  kRetired,
};

// What the allocator knows of one stream. When the stream is retired and its work has finished, a
// new stream inherits this record, and with it the arenas.
struct StreamState : StreamName {
  // Its position in the StreamTable, which indexes each pool's arenas.
  std::size_t slot = 0;
  // For a per-thread stream, its thread; otherwise 0.
  std::uint64_t thread = 0;
  StreamKind kind = StreamKind::kKept;
  // False if it is kept or retired, and is another GPU's or another context's. A wait for this
  // device then says nothing about it.
  bool is_local = true;
  // A stream that only shares other streams' blocks has none.
  bool has_arenas = false;
  // The default pool's arena for each band of request, once it has been looked up.
  std::array<Arena*, kBands> usual_arenas{};
  // By the events on its own handle.
  Progress progress;
};

}  // namespace caulk::core
