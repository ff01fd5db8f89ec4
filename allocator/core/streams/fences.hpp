// Proves that streams are done with freed memory. All of the allocator's events are made here.
//
// Memory changes streams only behind a fence, and is unmapped only once a fence has been seen to
// finish, or the device has been waited for. Both of those, and unmapping itself, would break a
// graph's capture. So they take a `Fencer`, which can be had only while no capture is in sight.
#pragma once

#include <cstddef>
#include <deque>
#include <optional>
#include <vector>

#include "allocator/core/blocks/heap.hpp"
#include "allocator/core/streams/stream_state.hpp"
#include "caulk/device.hpp"

namespace caulk::core {

class Fences;

// It is good until the allocator's lock is dropped. Its calls need a DeviceScope.
class Fencer {
 public:
  // Makes sure that a fence follows the stream's work on memory freed at `freed_at`. False for a
  // foreign stream on a driver before CUDA 12.5, and for another context's stream that captures.
  bool place(StreamState& stream, Tick freed_at);
  bool place_on_device(Tick freed_at);
  // Whether the stream is done with that memory. It places a fence if it can, and never waits.
  bool has_finished(StreamState& stream, Tick freed_at);
  // By what is known already, with no call of the driver.
  bool is_known_finished(const StreamState& stream, Tick freed_at) const;

  // Blocks the host until a fence that has been placed is passed.
  void wait(StreamState& stream, Tick freed_at);
  void wait(Progress& progress, Tick freed_at);
  // Places a fence, and blocks the host until it is passed. Throws `Error` if none can be placed.
  void place_and_wait(StreamState& stream, Tick freed_at);
  // Blocks only `waiter`, the calling thread's stream, until a fence that has been placed is
  // passed.
  void order_after(const StreamState& waiter, StreamState& stream, Tick freed_at);

  // Blocks the host until every stream that has an arena is done with all that has been freed.
  void wait_for_device();
  // Waits for the device, but only if `place` would otherwise fail for a foreign stream.
  void bring_foreign_streams_within_reach();

 private:
  friend class Fences;
  explicit Fencer(Fences& fences) : fences_(&fences) {}

  Fences* fences_;
};

// Calls that reach the driver need a DeviceScope.
class Fences {
 public:
  Fences(Device& device, const Heap& heap) : device_(device), heap_(heap) {}

  // Every stream's state, which stays in place.
  std::deque<StreamState>& streams() { return streams_; }
  Progress& whole_device() { return whole_device_; }

  // A capture that the program has announced.
  void begin_capture() { ++open_captures_; }
  void end_capture() { --open_captures_; }

  // Nothing during a capture that was announced, or that is on a kept stream or on `requester`.
  std::optional<Fencer> unless_capturing(const StreamState* requester = nullptr);

  // Makes sure that a fence on the stream's own handle follows the free at `freed_at`. The caller
  // answers for the handle's being valid. False if the stream may be capturing.
  bool place_on_handle(StreamState& stream, Tick freed_at);
  // A fence that stands for all later frees too, since the stream will get no more work.
  void place_last(StreamState& stream);
  bool is_capturing(const StreamState& stream);

  // Takes note of the fences that have finished.
  void poll(Progress& progress);
  // For a stream whose fences have all finished, and whose state passes to a new stream.
  void restart(StreamState& stream) { stream.progress.finished = heap_.now(); }
  // Waits for the device and for every fence, and destroys the events. It uses no stream's handle.
  void shut_down();

 private:
  friend class Fencer;

  Progress& progress_of(StreamState& stream) {
    return stream.kind == StreamKind::kForeign ? whole_device_ : stream.progress;
  }
  void synchronize();
  void record(StreamState& stream, Tick covers);
  Event next_event_for(Progress& progress);
  void add_fence(Progress& progress, Tick covers);
  void retire_oldest(Progress& progress);

  Device& device_;
  const Heap& heap_;
  std::deque<StreamState> streams_;
  Progress whole_device_;
  std::vector<Event> spare_events_;
  std::size_t open_captures_ = 0;
};

}  // namespace caulk::core
