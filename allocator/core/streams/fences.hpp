// Proves that a stream is done with freed memory. All of the allocator's events are made here.
#pragma once

#include <cstddef>
#include <deque>
#include <vector>

#include "allocator/core/blocks/heap.hpp"
#include "allocator/core/streams/stream_state.hpp"
#include "caulk/device.hpp"

namespace caulk::core {

class Fences {
 public:
  // While this lasts, the stream exists even if it is not kept. It needs a DeviceScope.
  class Visit {
   public:
    Visit(Fences& fences, StreamState& stream);
    Visit(const Visit&) = delete;
    Visit& operator=(const Visit&) = delete;
    ~Visit() { fences_.visited_ = outer_; }

   private:
    Fences& fences_;
    const StreamState* const outer_ = fences_.visited_;
  };

  // While this lasts, a stream that can take no fence is waited for with the whole device.
  class LastResort {
   public:
    explicit LastResort(Fences& fences) : fences_(fences) { fences_.may_drain_ = true; }
    LastResort(const LastResort&) = delete;
    LastResort& operator=(const LastResort&) = delete;
    ~LastResort() { fences_.may_drain_ = false; }

   private:
    Fences& fences_;
  };

  Fences(Device& device, const Heap& heap) : device_(device), heap_(heap) {}

  // Every stream's state, which stays in place.
  std::deque<StreamState>& streams() { return streams_; }

  // Makes sure that a fence follows the free at `freed_at`. False where a capture forbids it, or
  // the stream is out of reach.
  bool place(StreamState& stream, Tick freed_at);
  // The same, on the visited stream itself whatever the doubt, and on the whole device.
  void place_on_visited(StreamState& stream, Tick freed_at);
  void place_on_all(StreamState& stream, Tick freed_at);
  // Whether `place` could succeed, but for a capture.
  bool is_within_reach(const StreamState& stream) const { return may_drain_ || is_sure(stream); }
  // A fence that stands for all later frees too, since the stream will get no more work.
  void place_last(StreamState& stream);
  // Takes note of the fences that have finished.
  void poll(StreamState& stream);
  // Whether the stream is done with memory freed at `freed_at`. Places a fence if it can.
  bool has_finished(StreamState& stream, Tick freed_at);

  // These two need a fence after `freed_at`. The first blocks the host, and the second only the
  // calling thread's stream `waiter`.
  void wait(StreamState& stream, Tick freed_at);
  void order_after(const StreamState& waiter, const StreamState& stream, Tick freed_at);

  // Waits for all work on the device, which finishes every stream.
  void drain();
  // The caller knows by other means that all work on the stream has finished.
  void settle(StreamState& stream);

  void begin_capture() { ++open_captures_; }
  void end_capture() { --open_captures_; }
  // Whether events, waits and releases on behalf of this stream are forbidden now.
  bool is_capturing(const StreamState& stream);
  // Whether a wait or a fence for the whole device is. It cannot ask the streams that are not kept.
  bool is_any_capturing();
  bool has_open_capture() const { return open_captures_ > 0; }

  // Every stream must have been settled.
  void destroy_events();

 private:
  bool exists(const StreamState& stream) const { return stream.is_kept || &stream == visited_; }
  bool is_sure(const StreamState& stream) const { return exists(stream) && !stream.is_in_doubt; }
  void check_identity(StreamState& stream);
  static Stream reachable_handle(const StreamState& stream);
  static const Fence& first_after(const StreamState& stream, Tick freed_at);
  void record(StreamState& stream, Tick covers);
  Event next_event_for(StreamState& stream);
  void add_fence(StreamState& stream, Tick covers);
  void retire_oldest(StreamState& stream);

  Device& device_;
  const Heap& heap_;
  std::deque<StreamState> streams_;
  std::vector<Event> spare_events_;
  std::size_t open_captures_ = 0;
  const StreamState* visited_ = nullptr;
  bool may_drain_ = false;
};

}  // namespace caulk::core
