#include "allocator/core/recorder.hpp"

#include "allocator/core/pool.hpp"

namespace caulk::core {

HistoryEvent Recorder::event_for(Action action, const Block& block, const Arena& arena) {
  return {.action = action,
          .address = block.address,
          .size = block.requested,
          .stream = arena.stream.number,
          .pool = arena.pool.id,
          .full_size = block.size,
          .handle = arena.stream.handle,
          .is_small = arena.band == Band::kSmall,
          .is_pages = arena.rules.page_size != 0};
}

}  // namespace caulk::core
