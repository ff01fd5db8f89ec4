// From a stream's handle to its state.
#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <utility>

#include "absl/container/btree_map.h"
#include "absl/container/flat_hash_map.h"
#include "allocator/base/thread_watch.hpp"
#include "allocator/core/accounts/recorder.hpp"
#include "allocator/core/streams/fences.hpp"
#include "allocator/core/streams/stream_state.hpp"
#include "caulk/device.hpp"

namespace caulk::core {

class StreamTable {
 public:
  StreamTable(Device& device, const Recorder& recorder, Fences& fences);

  StreamState& get(Stream stream) {
    if (stream == recent_handle_) [[likely]] {
      return *recent_;
    }
    return look_up(stream);
  }

  // As `get`, but the next request is still expected on the stream of the last.
  StreamState& get_sharer(Stream stream) {
    StreamState* const state = find(stream);
    return state != nullptr ? *state : look_up(stream);
  }

  // Null for a stream that the allocator has not seen.
  StreamState* find(Stream stream);
  void keep(StreamState& stream);
  // Before a request on the stream may be given new memory.
  void note_arenas(StreamState& stream);
  void retire(StreamState& stream);

 private:
  // The handle, and the thread for the per-thread stream.
  using Key = std::pair<std::uintptr_t, std::uint64_t>;

  static Key key_of(Stream stream);
  StreamState& look_up(Stream stream);
  StreamState& unused_state(Stream stream);
  bool is_known_idle(StreamState& retired);
  void retire_streams_of_exited_threads();
  void close(StreamState& stream);

  Stream recent_handle_;
  StreamState* recent_ = nullptr;
  Device& device_;
  const Recorder& recorder_;
  Fences& fences_;
  // Slot 0 is the legacy stream's, which is not in `by_key_`.
  std::deque<StreamState>& states_ = fences_.streams();
  absl::flat_hash_map<Key, StreamState*> by_key_;
  std::deque<StreamState*> retired_;
  // The thread of each per-thread stream that is not retired, by the stream's slot.
  absl::btree_map<std::size_t, ThreadWatch> threads_;
  std::size_t threads_at_last_sweep_ = 0;
  std::uint64_t last_number_ = 0;
};

}  // namespace caulk::core
