#pragma once

#include <array>
#include <memory>
#include <vector>

#include "allocator/core/arena.hpp"
#include "allocator/core/backing.hpp"
#include "allocator/core/stream_state.hpp"
#include "caulk/allocator.hpp"

namespace caulk::core {

// A set of arenas that shares no memory with any other.
struct Pool {
  Pool(PoolId pool_id, PoolKind pool_kind, Backing& its_backing)
      : id(pool_id), kind(pool_kind), backing(its_backing) {}

  Arena& arena(StreamState& stream, Band band) {
    const std::size_t index = stream.slot * kBands + static_cast<std::size_t>(band);
    if (index < arenas.size() && arenas[index] != nullptr) [[likely]] {
      return *arenas[index];
    }
    return add_arena(stream, band, index);
  }

  template <typename Visitor>
  void for_each_arena(Visitor visit) const {
    for (const std::unique_ptr<Arena>& each : arenas) {
      if (each != nullptr) visit(*each);
    }
  }

  // A graph or a network card may touch even the idle memory of a pinned pool at any time.
  bool is_pinned() const { return kind != PoolKind::kPrivate && !released; }
  bool gives_up_pages() const { return kind == PoolKind::kPrivate || has_outlasted_graph; }

  const PoolId id;
  PoolKind kind;
  Backing& backing;
  // Where its segments come from, if not the driver.
  std::shared_ptr<SegmentSource> source;
  bool released = false;
  // Released, and the whole device has been waited for since.
  bool has_outlasted_graph = false;
  std::vector<std::unique_ptr<Arena>> arenas;

 private:
  [[gnu::noinline]] Arena& add_arena(StreamState& stream, Band band, std::size_t index) {
    if (index >= arenas.size()) arenas.resize(index + 1);
    arenas[index] = std::make_unique<Arena>(*this, stream, band, backing.rules_for(band));
    return *arenas[index];
  }
};

}  // namespace caulk::core
