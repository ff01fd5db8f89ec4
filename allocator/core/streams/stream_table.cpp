#include "allocator/core/streams/stream_table.hpp"

#include "allocator/base/thread_number.hpp"
#include "caulk/error.hpp"

namespace caulk::core {

StreamTable::StreamTable(Device& device, const Recorder& recorder, Fences& fences)
    : device_(device), recorder_(recorder), fences_(fences) {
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
    if (key.second != 0) retire_streams_of_exited_threads();
    state = &unused_state(stream);
    state->number = ++last_number_;
    state->handle = stream;
    state->thread = key.second;
    state->kind = key.second != 0 ? StreamKind::kKept : StreamKind::kForeign;
    state->is_local = true;
    by_key_[key] = state;
    if (key.second != 0) threads_.try_emplace(state->slot);
  }
  if (state->thread == 0) {
    recent_handle_ = stream;
    recent_ = state;
  }
  return *state;
}

// Inheriting keeps memory bounded in a program that makes a stream for every call. Another GPU's
// stream inherits nothing: it would be served from the cache, before any miss had made it kept.
StreamState& StreamTable::unused_state(Stream stream) {
  const bool may_inherit =
      !retired_.empty() && device_.owner_of(stream) != StreamOwner::kAnotherGpu;
  for (auto entry = retired_.begin(); may_inherit && entry != retired_.end(); ++entry) {
    StreamState& state = **entry;
    if (!is_known_idle(state)) continue;
    retired_.erase(entry);
    fences_.restart(state);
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
    fences_.poll(retired.progress);
  } catch (const DriverError&) {
    return false;
  }
  return retired.progress.fences.empty();
}

void StreamTable::keep(StreamState& stream) {
  if (stream.kind == StreamKind::kKept) return;
  stream.is_local = device_.owner_of(stream.handle) == StreamOwner::kThisContext;
  stream.kind = StreamKind::kKept;
}

// This device's progress says nothing of another GPU's stream, so such a one has to be kept.
void StreamTable::note_arenas(StreamState& stream) {
  stream.has_arenas = true;
  if (stream.kind == StreamKind::kForeign &&
      device_.owner_of(stream.handle) == StreamOwner::kAnotherGpu)
    keep(stream);
}

void StreamTable::retire(StreamState& stream) {
  if (stream.handle.is_legacy()) {
    throw Error(ErrorCode::kInvalidArgument, "the default stream cannot be retired");
  }
  const DeviceScope scope(device_);
  if (device_.is_capturing(stream.handle)) {
    throw Error(ErrorCode::kInvalidArgument, "a stream cannot be retired while it captures");
  }
  keep(stream);
  close(stream);
}

// A thread's stream ends with it, and nobody says so. Looking only when the threads have doubled
// costs each new one a fixed amount.
void StreamTable::retire_streams_of_exited_threads() {
  if (threads_.size() <= 2 * threads_at_last_sweep_) return;
  try {
    const DeviceScope scope(device_);
    for (auto entry = threads_.begin(); entry != threads_.end();) {
      StreamState& stream = states_[entry->first];
      if (entry->second.has_exited() && !fences_.is_capturing(stream)) close(stream);
      entry = threads_.upper_bound(stream.slot);
    }
  } catch (const DriverError&) {
    // The request that brought us here does not need this, and the next new thread tries again.
    return;
  }
  threads_at_last_sweep_ = threads_.size();
}

void StreamTable::close(StreamState& stream) {
  fences_.place_last(stream);
  stream.kind = StreamKind::kRetired;
  retired_.push_back(&stream);
  by_key_.erase(Key{stream.handle.handle(), stream.thread});
  threads_.erase(stream.slot);
  recent_handle_ = Stream{};
  recent_ = &states_.front();
  recorder_.record({.action = Action::kRetireStream, .stream = stream.number});
}

}  // namespace caulk::core
