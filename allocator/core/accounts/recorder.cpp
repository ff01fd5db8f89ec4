#include "allocator/core/accounts/recorder.hpp"

#include <algorithm>

namespace caulk::core {

std::shared_ptr<HistorySink> Recorder::exchange_sink(Role role, std::shared_ptr<HistorySink> sink) {
  (role == Role::kAdded ? sinks_.emplace_back() : sinks_[static_cast<std::size_t>(role)])
      .swap(sink);
  is_on_ = std::ranges::any_of(sinks_, [](const auto& each) { return each != nullptr; });
  return sink;
}

void Recorder::record(HistoryEvent event) const {
  event.device = device_;
  for (const std::shared_ptr<HistorySink>& sink : sinks_) {
    if (sink != nullptr) sink->record(event);
  }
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
