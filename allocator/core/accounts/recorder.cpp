#include "allocator/core/accounts/recorder.hpp"

#include <algorithm>

namespace caulk::core {

void Recorder::add_sink(const std::shared_ptr<HistorySink>& sink) {
  sinks_.push_back(sink);
  is_on_ = true;
}

void Recorder::remove_sink(const std::shared_ptr<HistorySink>& sink) {
  if (const auto found = std::ranges::find(sinks_, sink); found != sinks_.end())
    sinks_.erase(found);
  is_on_ = !sinks_.empty();
}

void Recorder::record(HistoryEvent event) const {
  event.device = device_;
  for (const std::shared_ptr<HistorySink>& sink : sinks_) sink->record(event);
}

void Recorder::record_block(Action action, const Block& block, const Arena& arena) const {
  record(event_for(action, block, arena));
}

HistoryEvent Recorder::event_for(Action action, const Block& block, const Arena& arena) {
  return {.action = action,
          .address = block.address,
          .size = block.requested,
          .stream = arena.stream_name.number,
          .pool = arena.pool_id,
          .full_size = block.size,
          .handle = arena.stream_name.handle,
          .is_small = arena.band == Band::kSmall,
          .is_pages = arena.rules.is_mapped()};
}

}  // namespace caulk::core
