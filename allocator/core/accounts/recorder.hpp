// Tells the history sinks, if there are any, what the allocator does.
#pragma once

#include <memory>
#include <vector>

#include "allocator/core/blocks/arena.hpp"
#include "caulk/history.hpp"

namespace caulk::core {

class Recorder {
 public:
  // There is at most one sink in each of the first two roles, and any number in the last.
  enum class Role { kTrace, kObserver, kAdded };

  explicit Recorder(int device) : device_(device) {}

  // Returns the previous sink, so that the caller can drop it outside the lock.
  std::shared_ptr<HistorySink> exchange_sink(Role role, std::shared_ptr<HistorySink> sink);

  void record(HistoryEvent event) const;

  // `arena` is the one that was asked for the block, which a borrowed block does not lie in.
  void record(Action action, const Block& block, const Arena& arena) const {
    if (is_on_) [[unlikely]] {
      record_block(action, block, arena);
    }
  }

  static HistoryEvent event_for(Action action, const Block& block, const Arena& arena);

 private:
  void record_block(Action action, const Block& block, const Arena& arena) const;

  bool is_on_ = false;
  const int device_;
  // By role. Any may be null.
  std::vector<std::shared_ptr<HistorySink>> sinks_{static_cast<std::size_t>(Role::kAdded)};
};

}  // namespace caulk::core
