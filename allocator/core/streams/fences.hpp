// Proves that a stream is done with freed memory. All of the allocator's events are made here.
#pragma once

#include <cstddef>
#include <vector>

#include "allocator/core/blocks/heap.hpp"
#include "allocator/core/streams/stream_state.hpp"
#include "caulk/device.hpp"

namespace caulk::core {

class Fences {
 public:
  Fences(Device& device, const Heap& heap) : device_(device), heap_(heap) {}

  // Makes sure that a fence follows the free at `freed_at`. False where a capture forbids it.
  bool place(StreamState& stream, Tick freed_at);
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

  // The caller knows by other means that all work on the stream has finished.
  void settle(StreamState& stream);

  void begin_capture() { ++open_captures_; }
  void end_capture() { --open_captures_; }
  // Whether events, waits and releases on behalf of this stream are forbidden now.
  bool is_capturing(const StreamState& stream);
  bool has_open_capture() const { return open_captures_ > 0; }

  // Every stream must have been settled.
  void destroy_events();

 private:
  static Stream reachable_handle(const StreamState& stream);
  static const Fence& first_after(const StreamState& stream, Tick freed_at);
  void record(StreamState& stream, Tick covers);
  void retire_oldest(StreamState& stream);

  Device& device_;
  const Heap& heap_;
  std::vector<Event> spare_events_;
  std::size_t open_captures_ = 0;
};

}  // namespace caulk::core
