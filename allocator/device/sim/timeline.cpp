#include "allocator/device/sim/timeline.hpp"

#include <algorithm>

#include "allocator/base/thread_number.hpp"

namespace caulk::sim {

bool WorkSet::covers(const Work& work) const {
  return std::any_of(begin(), end(), [&](const Work& known) {
    return known.stream == work.stream && known.sequence >= work.sequence;
  });
}

Timeline::Key Timeline::key_of(Stream stream) const {
  if (stream.is_legacy()) return {0, gpu_, 0};
  if (stream == Stream::per_thread()) return {stream.handle(), gpu_, this_thread_number()};
  return {stream.handle(), 0, 0};
}

StreamId Timeline::add_stream(const Key& key) {
  const auto id = static_cast<StreamId>(shared_.streams.size());
  shared_.streams.push_back({gpu_});
  shared_.ids[key] = id;
  if (std::get<2>(key) != 0) per_thread_streams_.push_back(id);
  return id;
}

StreamId Timeline::open(Stream stream) {
  const Key key = key_of(stream);
  if (!last_opened_ || last_opened_->first != key || state(last_opened_->second).destroyed) {
    const auto known = shared_.ids.find(key);
    const bool is_new = known == shared_.ids.end() || state(known->second).destroyed;
    last_opened_ = {key, is_new ? add_stream(key) : known->second};
  }
  return last_opened_->second;
}

StreamId Timeline::find(Stream stream) {
  const Key key = key_of(stream);
  const auto known = shared_.ids.find(key);
  if (known == shared_.ids.end()) return add_stream(key);
  rules_.require(!state(known->second).destroyed, "a destroyed stream was used",
                 Result::kInvalidHandle);
  return known->second;
}

void Timeline::destroy(Stream stream) { state(open(stream)).destroyed = true; }

WorkSet& Timeline::growing_frontier(StreamId id) {
  if (!std::exchange(state(id).is_busy, true)) shared_.busy.push_back(id);
  return state(id).frontier;
}

Work Timeline::launch(StreamId stream) {
  const Work work{stream, ++shared_.launches, shared_.now};
  growing_frontier(stream).add(work);
  return work;
}

Event Timeline::create_event() {
  const Event event{++shared_.last_event};
  shared_.events[event] = {};
  ++event_count_;
  return event;
}

void Timeline::destroy_event(Event event) {
  rules_.require(shared_.events.erase(event) == 1, "an unknown event was destroyed",
                 Result::kInvalidHandle);
  --event_count_;
}

WorkSet& Timeline::works_of(Event event) {
  const auto found = shared_.events.find(event);
  rules_.require(found != shared_.events.end(), "an unknown event was used",
                 Result::kInvalidHandle);
  return found->second;
}

WorkSet Timeline::frontier_of(StreamId stream) {
  const auto legacy = shared_.ids.find(key_of(Stream{}));
  // The legacy stream waits for the blocking streams, which here are the per-thread ones.
  if (legacy != shared_.ids.end() && legacy->second == stream) {
    for (const StreamId other : per_thread_streams_) {
      growing_frontier(stream).add(state(other).frontier);
    }
  }
  drop_proven(state(stream).frontier);
  return state(stream).frontier;
}

void Timeline::record(Event event, StreamId stream) { works_of(event) = frontier_of(stream); }

WorkSet Timeline::frontier_of_gpu() {
  WorkSet all;
  for (StreamState& stream : shared_.streams) {
    if (stream.gpu != gpu_) continue;
    drop_proven(stream.frontier);
    all.add(stream.frontier);
  }
  return all;
}

void Timeline::record_all(Event event) { works_of(event) = frontier_of_gpu(); }

void Timeline::order_after(StreamId stream, Event event) {
  growing_frontier(stream).add(works_of(event));
}

bool Timeline::query(Event event) {
  const WorkSet& works = works_of(event);
  const bool finished = std::all_of(works.begin(), works.end(), [&](const Work& work) {
    return is_proven(work) || shared_.now - work.launched_at >= lag_;
  });
  if (finished) prove(works);
  return finished;
}

void Timeline::finish(Event event) { prove(works_of(event)); }

void Timeline::finish(StreamId stream) { prove(frontier_of(stream)); }

void Timeline::finish_all() {
  std::erase_if(shared_.busy, [&](StreamId id) {
    StreamState& stream = state(id);
    if (stream.gpu != gpu_) return false;
    prove(stream.frontier);
    stream.is_busy = false;
    return true;
  });
}

void Timeline::prove(const WorkSet& works) {
  for (const Work& work : works) {
    state(work.stream).proven = std::max(state(work.stream).proven, work.sequence);
  }
}

bool Timeline::is_proven(const WorkSet& works) const {
  return std::all_of(works.begin(), works.end(), [&](const Work& work) { return is_proven(work); });
}

bool Timeline::is_ordered_after(StreamId stream, const WorkSet& works) const {
  return std::all_of(works.begin(), works.end(), [&](const Work& work) {
    return work.stream == stream || is_proven(work) || state(stream).frontier.covers(work);
  });
}

void Timeline::drop_proven(WorkSet& works) const {
  works.drop_if([&](const Work& work) { return is_proven(work); });
}

}  // namespace caulk::sim
