#include "allocator/core/streams/fences.hpp"

#include <algorithm>
#include <limits>
#include <utility>

#include "allocator/base/thread_number.hpp"

namespace caulk::core {
namespace {

constexpr Tick kForever{std::numeric_limits<std::uint64_t>::max()};

// A program that never misses never polls, so recording has to keep the number of events down.
constexpr std::size_t kFencesBeforePolling = 64;

}  // namespace

// No handle names another thread's per-thread stream, but the legacy stream waits for it.
Stream Fences::reachable_handle(const StreamState& stream) {
  return stream.thread == 0 || stream.thread == this_thread_number() ? stream.handle : Stream{};
}

Fences::Visit::Visit(Fences& fences, StreamState& stream) : fences_(fences) {
  if (!stream.is_kept && !stream.retired) fences_.check_identity(stream);
  fences_.visited_ = &stream;
}

// The driver will not identify a capturing stream. Such a one takes no fence anyway, but if this is
// its first visit, the next cannot tell whether it is still the same.
void Fences::check_identity(StreamState& stream) {
  constexpr std::uint64_t kUnknown = std::numeric_limits<std::uint64_t>::max();
  if (has_open_capture() || device_.is_capturing(stream.handle)) {
    if (!stream.identity) stream.identity = kUnknown;
    return;
  }
  const std::uint64_t identity = device_.identify(stream.handle);
  if (std::exchange(stream.identity, identity).value_or(identity) != identity) {
    stream.is_in_doubt = true;
  }
}

bool Fences::is_capturing(const StreamState& stream) {
  if (has_open_capture()) return true;
  return !stream.retired && exists(stream) && device_.is_capturing(reachable_handle(stream));
}

bool Fences::is_any_capturing() {
  return std::ranges::any_of(streams_, [&](const StreamState& each) { return is_capturing(each); });
}

bool Fences::place(StreamState& stream, Tick freed_at) {
  if (!stream.is_in_doubt && stream.has_fence_after(freed_at)) return true;
  if (!is_within_reach(stream) || is_capturing(stream)) return false;
  if (!is_sure(stream) && is_any_capturing()) return false;
  is_sure(stream) ? record(stream, heap_.now()) : drain();
  return true;
}

void Fences::place_on_visited(StreamState& stream, Tick freed_at) {
  if (!stream.has_fence_after(freed_at) && !is_capturing(stream)) record(stream, heap_.now());
}

void Fences::place_on_all(StreamState& stream, Tick freed_at) {
  if (stream.has_fence_after(freed_at) || is_any_capturing()) return;
  device_.record_all(next_event_for(stream));
  add_fence(stream, heap_.now());
}

void Fences::drain() {
  device_.synchronize();
  for (StreamState& stream : streams_) settle(stream);
}

void Fences::place_last(StreamState& stream) { record(stream, kForever); }

void Fences::record(StreamState& stream, Tick covers) {
  device_.record_event(next_event_for(stream), reachable_handle(stream));
  add_fence(stream, covers);
}

// It stays a spare until `add_fence`, so a call that fails between the two loses nothing.
Event Fences::next_event_for(StreamState& stream) {
  if (spare_events_.empty() && stream.fences.size() >= kFencesBeforePolling) poll(stream);
  if (spare_events_.empty()) spare_events_.push_back(device_.create_event());
  return spare_events_.back();
}

void Fences::add_fence(StreamState& stream, Tick covers) {
  stream.fences.push_back({spare_events_.back(), covers});
  spare_events_.pop_back();
}

void Fences::poll(StreamState& stream) {
  while (!stream.fences.empty() && device_.is_finished(stream.fences.front().event)) {
    retire_oldest(stream);
  }
}

bool Fences::has_finished(StreamState& stream, Tick freed_at) {
  if (!stream.is_known_done_with(freed_at)) {
    place(stream, freed_at);
    poll(stream);
  }
  return stream.is_known_done_with(freed_at);
}

void Fences::retire_oldest(StreamState& stream) {
  spare_events_.push_back(stream.fences.front().event);
  stream.finished = std::max(stream.finished, stream.fences.front().covers);
  stream.fences.pop_front();
}

const Fence& Fences::first_after(const StreamState& stream, Tick freed_at) {
  const auto fence =
      std::partition_point(stream.fences.begin(), stream.fences.end(),
                           [&](const Fence& each) { return each.covers < freed_at; });
  CAULK_CHECK(fence != stream.fences.end());
  return *fence;
}

void Fences::wait(StreamState& stream, Tick freed_at) {
  if (stream.has_finished(freed_at)) return;
  device_.synchronize_event(first_after(stream, freed_at).event);
  while (!stream.has_finished(freed_at)) retire_oldest(stream);
}

void Fences::order_after(const StreamState& waiter, const StreamState& stream, Tick freed_at) {
  if (&waiter == &stream || stream.has_finished(freed_at)) return;
  device_.order_after(waiter.handle, first_after(stream, freed_at).event);
}

void Fences::settle(StreamState& stream) {
  while (!stream.fences.empty()) retire_oldest(stream);
  stream.is_in_doubt = false;
  stream.finished = stream.retired ? kForever : heap_.now();
}

void Fences::destroy_events() {
  for (; !spare_events_.empty(); spare_events_.pop_back()) {
    device_.destroy_event(spare_events_.back());
  }
}

}  // namespace caulk::core
