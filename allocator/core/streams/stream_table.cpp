#include "allocator/core/streams/stream_table.hpp"

#include "allocator/base/thread_number.hpp"
#include "caulk/error.hpp"

namespace caulk::core {

StreamTable::StreamTable(Device& device, Fences& fences) : device_(device), fences_(fences) {
  recent_ = &states_.emplace_back();
}

StreamTable::Key StreamTable::key_of(Stream stream) {
  return {stream.handle(), stream == Stream::per_thread() ? this_thread_number() : 0};
}

StreamState* StreamTable::find(Stream stream) {
  if (stream.is_legacy()) return &states_.front();
  const auto known = by_key_.find(key_of(stream));
  return known == by_key_.end() ? nullptr : known->second;
}

StreamState& StreamTable::look_up(Stream stream) {
  StreamState* state = find(stream);
  if (state == nullptr) {
    const Key key = key_of(stream);
    state = &unused_state();
    state->number = ++last_number_;
    state->handle = stream;
    state->thread = key.second;
    by_key_[key] = state;
  }
  if (state->thread == 0) {
    recent_handle_ = stream;
    recent_ = state;
  }
  return *state;
}

// Inheriting keeps memory bounded in a program that makes a stream for every call.
StreamState& StreamTable::unused_state() {
  for (auto entry = retired_.begin(); entry != retired_.end(); ++entry) {
    StreamState& state = **entry;
    if (!is_known_idle(state)) continue;
    retired_.erase(entry);
    state.retired = false;
    fences_.settle(state);
    return state;
  }
  StreamState& state = states_.emplace_back();
  state.slot = states_.size() - 1;
  return state;
}

// `record_stream` reports work that is already queued, so a driver error must not make it fail.
bool StreamTable::is_known_idle(StreamState& retired) {
  try {
    const DeviceScope scope(device_);
    fences_.poll(retired);
  } catch (const DriverError&) {
    return false;
  }
  return retired.fences.empty();
}

void StreamTable::retire(StreamState& stream) {
  if (stream.handle.is_legacy()) {
    throw Error(ErrorCode::kInvalidArgument, "the default stream cannot be retired");
  }
  const DeviceScope scope(device_);
  if (device_.is_capturing(stream.handle)) {
    throw Error(ErrorCode::kInvalidArgument, "a stream cannot be retired while it captures");
  }
  fences_.place_last(stream);
  stream.retired = true;
  retired_.push_back(&stream);
  by_key_.erase(key_of(stream.handle));
  recent_handle_ = Stream{};
  recent_ = &states_.front();
}

void StreamTable::synchronize_device() {
  device_.synchronize();
  for (StreamState& stream : states_) fences_.settle(stream);
}

}  // namespace caulk::core
