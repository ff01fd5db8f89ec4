#include "allocator/core/streams/fences.hpp"

#include <algorithm>
#include <limits>

#include "allocator/base/thread_number.hpp"
#include "caulk/error.hpp"

namespace caulk::core {
namespace {

constexpr Tick kForever{std::numeric_limits<std::uint64_t>::max()};

// A program that never misses never polls, so recording has to keep the number of events down.
constexpr std::size_t kFencesBeforePolling = 64;

bool is_another_threads(const StreamState& stream) {
  return stream.thread != 0 && stream.thread != this_thread_number();
}

// No handle names another thread's per-thread stream, but the legacy stream waits for it.
Stream reachable_handle(const StreamState& stream) {
  return is_another_threads(stream) ? Stream{} : stream.handle;
}

const Fence& first_fence_after(const Progress& progress, Tick freed_at) {
  const auto fence =
      std::partition_point(progress.fences.begin(), progress.fences.end(),
                           [&](const Fence& each) { return each.covers < freed_at; });
  CAULK_CHECK(fence != progress.fences.end());
  return *fence;
}

}  // namespace

bool Fencer::place(StreamState& stream, Tick freed_at) {
  return stream.kind == StreamKind::kForeign ? place_on_device(freed_at)
                                             : fences_->place_on_handle(stream, freed_at);
}

bool Fencer::place_on_device(Tick freed_at) {
  Progress& progress = fences_->whole_device_;
  if (progress.has_fence_after(freed_at)) return true;
  if (!fences_->device_.can_record_all()) return false;
  fences_->device_.record_all(fences_->next_event_for(progress));
  fences_->add_fence(progress, fences_->heap_.now());
  return true;
}

bool Fencer::has_finished(StreamState& stream, Tick freed_at) {
  if (!is_known_finished(stream, freed_at)) {
    place(stream, freed_at);
    fences_->poll(fences_->progress_of(stream));
  }
  return is_known_finished(stream, freed_at);
}

bool Fencer::is_known_finished(const StreamState& stream, Tick freed_at) const {
  const bool is_foreign = stream.kind == StreamKind::kForeign;
  return (is_foreign ? fences_->whole_device_ : stream.progress).has_finished(freed_at);
}

void Fencer::wait(StreamState& stream, Tick freed_at) {
  wait(fences_->progress_of(stream), freed_at);
}

void Fencer::wait(Progress& progress, Tick freed_at) {
  if (progress.has_finished(freed_at)) return;
  fences_->device_.synchronize_event(first_fence_after(progress, freed_at).event);
  while (!progress.has_finished(freed_at)) fences_->retire_oldest(progress);
}

void Fencer::place_and_wait(StreamState& stream, Tick freed_at) {
  if (!place(stream, freed_at))
    throw Error(ErrorCode::kInvalidArgument, "a stream began a capture during a request");
  wait(stream, freed_at);
}

void Fencer::order_after(const StreamState& waiter, StreamState& stream, Tick freed_at) {
  if (&waiter == &stream || is_known_finished(stream, freed_at)) return;
  const Fence& fence = first_fence_after(fences_->progress_of(stream), freed_at);
  fences_->device_.order_after(waiter.handle, fence.event);
}

void Fencer::wait_for_device() {
  fences_->synchronize();
  const Tick now = fences_->heap_.now();
  for (StreamState& stream : fences_->streams_) {
    if (!stream.is_local && stream.has_arenas) place_and_wait(stream, now);
  }
}

void Fencer::bring_foreign_streams_within_reach() {
  const auto is_out_of_reach = [&](const StreamState& stream) {
    return stream.kind == StreamKind::kForeign && stream.has_arenas &&
           !is_known_finished(stream, fences_->heap_.now());
  };
  if (!fences_->device_.can_record_all() && std::ranges::any_of(fences_->streams_, is_out_of_reach))
    wait_for_device();
}

// Nothing done here reaches the capture of another context's stream that has no arena.
std::optional<Fencer> Fences::unless_capturing(const StreamState* requester) {
  if (open_captures_ == 0 && !device_.can_capture()) return Fencer(*this);
  const auto captures = [&](const StreamState& stream) {
    const bool is_concerned = stream.is_local || stream.has_arenas;
    const bool can_be_asked = stream.kind == StreamKind::kKept && !is_another_threads(stream);
    return (&stream == requester || (is_concerned && can_be_asked)) && is_capturing(stream);
  };
  if (std::ranges::any_of(streams_, captures)) return std::nullopt;
  return Fencer(*this);
}

bool Fences::is_capturing(const StreamState& stream) {
  return open_captures_ > 0 || device_.is_capturing(reachable_handle(stream));
}

bool Fences::place_on_handle(StreamState& stream, Tick freed_at) {
  if (stream.progress.has_fence_after(freed_at)) return true;
  if (is_capturing(stream)) return false;
  record(stream, heap_.now());
  return true;
}

void Fences::place_last(StreamState& stream) { record(stream, kForever); }

void Fences::poll(Progress& progress) {
  while (!progress.fences.empty() && device_.is_finished(progress.fences.front().event))
    retire_oldest(progress);
}

// A fence on a foreign stream's handle may be on another GPU, so only its own event ends it.
void Fences::synchronize() {
  device_.synchronize();
  const auto finish = [&](Progress& progress) {
    while (!progress.fences.empty()) retire_oldest(progress);
    progress.finished = std::max(progress.finished, heap_.now());
  };
  finish(whole_device_);
  for (StreamState& stream : streams_) {
    if (stream.is_local && stream.kind != StreamKind::kForeign) finish(stream.progress);
  }
}

void Fences::shut_down() {
  synchronize();
  for (StreamState& stream : streams_) {
    if (!stream.progress.fences.empty())
      Fencer(*this).wait(stream.progress, stream.progress.fences.back().covers);
  }
  for (; !spare_events_.empty(); spare_events_.pop_back())
    device_.destroy_event(spare_events_.back());
}

void Fences::record(StreamState& stream, Tick covers) {
  device_.record_event(next_event_for(stream.progress), reachable_handle(stream));
  add_fence(stream.progress, covers);
}

// It stays a spare until `add_fence`, so a call that fails between the two loses nothing.
Event Fences::next_event_for(Progress& progress) {
  if (spare_events_.empty() && progress.fences.size() >= kFencesBeforePolling) poll(progress);
  if (spare_events_.empty()) spare_events_.push_back(device_.create_event());
  return spare_events_.back();
}

void Fences::add_fence(Progress& progress, Tick covers) {
  progress.fences.push_back({spare_events_.back(), covers});
  spare_events_.pop_back();
}

void Fences::retire_oldest(Progress& progress) {
  spare_events_.push_back(progress.fences.front().event);
  progress.finished = std::max(progress.finished, progress.fences.front().covers);
  progress.fences.pop_front();
}

}  // namespace caulk::core
