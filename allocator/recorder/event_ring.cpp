#include "allocator/recorder/event_ring.hpp"

#include <utility>

namespace caulk::recorder {

void EventRing::close_chunk() {
  closed_.push_back(std::make_shared<const Chunk>(std::exchange(open_, {})));
  open_contexts_.clear();
  if (held() - kEventsPerChunk >= capacity_) closed_.pop_front();
  open_.events.reserve(kEventsPerChunk);
}

std::uint16_t EventRing::index_of(const Context& context) {
  const auto [entry, is_new] =
      open_contexts_.try_emplace(StoredContext(context.stream, context.pool, context.text),
                                 static_cast<std::uint16_t>(open_.contexts.size()));
  if (is_new) open_.contexts.push_back(entry->first);
  return entry->second;
}

}  // namespace caulk::recorder
