#include "allocator/core/streams/fences.hpp"

#include <algorithm>
#include <limits>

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

bool Fences::is_capturing(const StreamState& stream) {
  return has_open_capture() || (!stream.retired && device_.is_capturing(reachable_handle(stream)));
}

bool Fences::place(StreamState& stream, Tick freed_at) {
  if (stream.has_fence_after(freed_at)) return true;
  if (is_capturing(stream)) return false;
  record(stream, heap_.now());
  return true;
}

void Fences::place_last(StreamState& stream) { record(stream, kForever); }

void Fences::record(StreamState& stream, Tick covers) {
  if (spare_events_.empty() && stream.fences.size() >= kFencesBeforePolling) poll(stream);
  if (spare_events_.empty()) spare_events_.push_back(device_.create_event());
  device_.record_event(spare_events_.back(), reachable_handle(stream));
  stream.fences.push_back({spare_events_.back(), covers});
  spare_events_.pop_back();
}

void Fences::poll(StreamState& stream) {
  while (!stream.fences.empty() && device_.is_finished(stream.fences.front().event)) {
    retire_oldest(stream);
  }
}

bool Fences::has_finished(StreamState& stream, Tick freed_at) {
  if (!stream.has_finished(freed_at)) {
    place(stream, freed_at);
    poll(stream);
  }
  return stream.has_finished(freed_at);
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
  stream.finished = stream.retired ? kForever : heap_.now();
}

void Fences::destroy_events() {
  for (; !spare_events_.empty(); spare_events_.pop_back()) {
    device_.destroy_event(spare_events_.back());
  }
}

}  // namespace caulk::core
