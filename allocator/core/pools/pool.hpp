#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "allocator/core/blocks/arena.hpp"
#include "allocator/core/pools/backing.hpp"
#include "allocator/core/streams/stream_state.hpp"

namespace caulk::core {

// What may happen to a pool's idle memory. A pool only ever moves down this list.
enum class PoolState : std::uint8_t {
  // It may go to other pools, or back to the driver.
  kOpen,
  // It stays, because a graph or a network card may touch it at any time.
  kPinned,
  // The pool was pinned and has been released. Its graph may still be running, on a stream that the
  // allocator has never seen, so the memory may go only after a wait for the whole device.
  kDraining,
  // The pool takes no more requests, and is forgotten once its memory has gone.
  kReleased,
};

struct Pool;

// An arena with its owners, which the block layer knows only by name. Every arena is one of these.
struct PoolArena : Arena {
  PoolArena(Pool& owner, StreamState& home, Band sizes);

  Pool& pool;
  StreamState& stream;
};

inline PoolArena& with_owners(Arena& arena) { return static_cast<PoolArena&>(arena); }
inline PoolArena& arena_of(const Block& block) { return with_owners(*block.arena); }

// A set of arenas that shares no memory with any other.
struct Pool {
  Pool(PoolId pool_id, PoolKind pool_kind, Backing& its_backing)
      : id(pool_id),
        kind(pool_kind),
        state(kind == PoolKind::kPrivate ? PoolState::kOpen : PoolState::kPinned),
        backing(its_backing) {}

  PoolArena& arena(StreamState& stream, Band band) {
    const std::size_t index = stream.slot * kBands + index_of(band);
    if (index < arenas_.size() && arenas_[index] != nullptr) [[likely]] {
      return *arenas_[index];
    }
    return add_arena(stream, band, index);
  }

  template <typename Visitor>
  void for_each_arena(Visitor visit) const {
    for (const std::unique_ptr<PoolArena>& each : arenas_) {
      if (each != nullptr) visit(*each);
    }
  }

  void change_state(PoolState next) {
    state = next;
    backing.note_new_state(*this);
  }
  bool is_released() const { return state >= PoolState::kDraining; }
  bool gives_up_pages() const { return state == PoolState::kOpen || state == PoolState::kReleased; }

  const PoolId id;
  // What a trace calls it. Decisions follow `state`.
  PoolKind kind;
  PoolState state;
  Backing& backing;

 private:
  [[gnu::noinline]] PoolArena& add_arena(StreamState& stream, Band band, std::size_t index) {
    if (index >= arenas_.size()) arenas_.resize(index + 1);
    arenas_[index] = std::make_unique<PoolArena>(*this, stream, band);
    return *arenas_[index];
  }

  std::vector<std::unique_ptr<PoolArena>> arenas_;
};

inline PoolArena::PoolArena(Pool& owner, StreamState& home, Band sizes)
    : Arena(owner.id, home, sizes, owner.backing.rules_for(sizes)), pool(owner), stream(home) {}

}  // namespace caulk::core
