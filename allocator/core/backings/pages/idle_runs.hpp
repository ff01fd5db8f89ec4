// An index of the *runs*: the free blocks that hold whole pages which their pool can give up.
//
// The fast path only notes which blocks have changed. `refresh` brings the index up to date, so a
// miss pays for what has happened since the last one, and not for all that is idle.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <tuple>

#include "absl/container/btree_map.h"
#include "absl/container/btree_set.h"
#include "absl/container/flat_hash_map.h"
#include "absl/functional/function_ref.h"
#include "allocator/core/blocks/heap.hpp"
#include "allocator/core/pools/pool.hpp"

namespace caulk::core {

// Whose a run is. A released pool's runs are *leftovers*: no request will come for them.
enum class Ownership : std::uint8_t { kLeftover, kCached };

struct IdleRun {
  Block* block = nullptr;
  Extent pages;
  Tick freed_at{};
  StreamState* stream = nullptr;
  Ownership ownership = Ownership::kCached;
};

class IdleRuns {
 public:
  explicit IdleRuns(Heap& heap) : heap_(heap) {}

  // Catches up with the heap. The index describes the heap as it was at the last refresh.
  void refresh();

  bool has_any(Ownership ownership) const;
  // The run that holds the page at `address`, or null.
  const IdleRun* find(Address address) const;

  // Visits the streams that have runs, the longest idle first, until `visit` returns false.
  void for_each_stream(Ownership ownership, absl::FunctionRef<bool(StreamState&)> visit) const;
  // Visits a stream's runs, the longest idle first, until `visit` returns false.
  void for_each_run(Ownership ownership, const StreamState& stream,
                    absl::FunctionRef<bool(const IdleRun&)> visit) const;

  void verify() const;

 private:
  // Slots stand for streams, so that every run of a program sees the same order.
  using Place = std::tuple<Ownership, std::size_t, Tick, Address>;
  using Head = std::tuple<Ownership, Tick, std::size_t>;

  static bool is_run(const Block& block);
  static Place place_of(const IdleRun& run);
  void add(Block& block);
  void remove(const Block* block);
  std::optional<Head> head_of(const IdleRun& run) const;

  Heap& heap_;
  absl::flat_hash_map<const Block*, Address> starts_;
  absl::btree_map<Address, IdleRun> runs_;
  // A queue for each ownership and stream, end to end.
  absl::btree_set<Place> queues_;
  // The queues that are not empty, by their first run.
  absl::btree_map<Head, StreamState*> heads_;
};

}  // namespace caulk::core
