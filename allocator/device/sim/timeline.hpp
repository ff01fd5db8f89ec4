// Streams and events in simulated time.
//
// It keeps two notions apart. Work *finishes* a fixed number of host operations after its launch.
// Work is *proven* finished only once the host has seen an event or a synchronisation say so.
// Hazards are judged by proof, so lucky timing never hides one.
#pragma once

#include <cstdint>
#include <optional>
#include <tuple>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/inlined_vector.h"
#include "allocator/device/sim/rules.hpp"
#include "caulk/device.hpp"

namespace caulk::sim {

// Tells streams apart even where they share a handle, across threads or over time.
enum class StreamId : std::uint32_t {};

struct Work {
  StreamId stream{};
  std::uint64_t sequence = 0;
  std::uint64_t launched_at = 0;
};

// A vector clock: the latest work of each stream that something depends on.
class WorkSet {
 public:
  void add(const Work& work) {
    for (Work& known : latest_) {
      if (known.stream != work.stream) continue;
      if (known.sequence < work.sequence) known = work;
      return;
    }
    latest_.push_back(work);
  }
  void add(const WorkSet& other) {
    for (const Work& work : other.latest_) add(work);
  }
  bool covers(const Work& work) const;

  template <typename Predicate>
  void drop_if(Predicate predicate) {
    latest_.erase(std::remove_if(latest_.begin(), latest_.end(), predicate), latest_.end());
  }

  std::size_t size() const { return latest_.size(); }
  auto begin() const { return latest_.begin(); }
  auto end() const { return latest_.end(); }

 private:
  absl::InlinedVector<Work, 1> latest_;
};

// One GPU's view of the machine's streams and events.
class Timeline {
  struct StreamState {
    int gpu = 0;
    // Its own latest work, and all that it has been ordered after.
    WorkSet frontier{};
    std::uint64_t proven = 0;
    bool destroyed = false;
    // It is in `Shared::busy`.
    bool is_busy = false;
  };
  // The handle; and for a default stream its GPU, and for the per-thread one its thread too.
  using Key = std::tuple<std::uintptr_t, int, std::uint64_t>;

 public:
  // What all the GPUs of a machine share.
  struct Shared {
    std::uint64_t now = 0;
    std::uint64_t launches = 0;
    std::uintptr_t last_event = 0;
    std::vector<StreamState> streams;
    // Those whose frontier has grown since their GPU was last synchronised.
    std::vector<StreamId> busy;
    absl::flat_hash_map<Key, StreamId> ids;
    absl::flat_hash_map<Event, WorkSet> events;
  };

  Timeline(Shared& shared, int gpu, std::uint64_t lag, Rules& rules)
      : shared_(shared), gpu_(gpu), lag_(lag), rules_(rules) {}

  // The stream that the program means. A destroyed handle becomes a new stream.
  StreamId open(Stream stream);
  // The stream that a driver call means. A destroyed handle is illegal.
  StreamId find(Stream stream);
  void destroy(Stream stream);
  int gpu_of(StreamId stream) const { return state(stream).gpu; }

  void tick() { ++shared_.now; }
  Work launch(StreamId stream);
  // The unproven work that an event recorded on `stream` now would wait for.
  WorkSet frontier_of(StreamId stream);

  Event create_event();
  void destroy_event(Event event);
  void record(Event event, StreamId stream);
  void record_all(Event event);
  void order_after(StreamId stream, Event event);
  // A true answer is proof.
  bool query(Event event);
  void finish(Event event);
  void finish(StreamId stream);
  // This GPU's streams, and of the others only the work that those have waited for.
  void finish_all();

  bool is_proven(const Work& work) const { return work.sequence <= state(work.stream).proven; }
  bool is_proven(const WorkSet& works) const;
  // Whether new work on `stream` is sure to run after all of `works`.
  bool is_ordered_after(StreamId stream, const WorkSet& works) const;
  void drop_proven(WorkSet& works) const;

  std::size_t event_count() const { return event_count_; }

 private:
  Key key_of(Stream stream) const;
  WorkSet frontier_of_gpu();
  StreamId add_stream(const Key& key);
  StreamState& state(StreamId id) { return shared_.streams[static_cast<std::size_t>(id)]; }
  const StreamState& state(StreamId id) const {
    return shared_.streams[static_cast<std::size_t>(id)];
  }
  WorkSet& growing_frontier(StreamId id);
  WorkSet& works_of(Event event);
  void prove(const WorkSet& works);

  Shared& shared_;
  const int gpu_;
  const std::uint64_t lag_;
  Rules& rules_;
  std::vector<StreamId> per_thread_streams_;
  // Most work goes to the same stream as the work before it.
  std::optional<std::pair<Key, StreamId>> last_opened_;
  std::size_t event_count_ = 0;
};

}  // namespace caulk::sim
