// From a stream's handle to its state.
#pragma once

#include <cstdint>
#include <deque>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "allocator/core/streams/fences.hpp"
#include "allocator/core/streams/stream_state.hpp"
#include "caulk/device.hpp"

namespace caulk::core {

class StreamTable {
 public:
  StreamTable(Device& device, Fences& fences);

  StreamState& get(Stream stream) {
    if (stream == recent_handle_) [[likely]] {
      return *recent_;
    }
    return look_up(stream);
  }

  // Null for a stream that the allocator has not seen.
  StreamState* find(Stream stream);
  void retire(StreamState& stream);

  // Waits for all work on the device, which finishes every stream.
  void synchronize_device();

 private:
  // The handle, and the thread for the per-thread stream.
  using Key = std::pair<std::uintptr_t, std::uint64_t>;

  static Key key_of(Stream stream);
  StreamState& look_up(Stream stream);
  StreamState& unused_state();
  bool is_known_idle(StreamState& retired);

  Stream recent_handle_;
  StreamState* recent_ = nullptr;
  Device& device_;
  Fences& fences_;
  // The first is the legacy stream's, which is not in `by_key_`.
  std::deque<StreamState> states_;
  absl::flat_hash_map<Key, StreamState*> by_key_;
  std::deque<StreamState*> retired_;
  std::uint64_t last_number_ = 0;
};

}  // namespace caulk::core
