// Tells the history sinks, if there are any, what the allocator does.
#pragma once

#include <memory>
#include <utility>

#include "allocator/core/block.hpp"
#include "caulk/history.hpp"

namespace caulk::core {

class Recorder {
 public:
  enum class Role { kTrace, kObserver };

  explicit Recorder(int device) : device_(device) {}

  // Returns the previous sink, so that the caller can drop it outside the lock.
  std::shared_ptr<HistorySink> exchange_sink(Role role, std::shared_ptr<HistorySink> sink) {
    (role == Role::kTrace ? trace_ : observer_).swap(sink);
    is_on_ = trace_ != nullptr || observer_ != nullptr;
    return sink;
  }

  bool is_on() const { return is_on_; }

  void record(HistoryEvent event) const {
    event.device = device_;
    if (trace_ != nullptr) trace_->record(event);
    if (observer_ != nullptr) observer_->record(event);
  }

  void record(Action action, const Block& block) const {
    if (is_on_) [[unlikely]] {
      record(event_for(action, block, *block.arena));
    }
  }

  // Memory that comes to an arena, or leaves it.
  void record(Action action, const Extent& extent, const Arena& arena) const {
    if (is_on_) record(event_for(action, {.address = extent.begin, .size = extent.size()}, arena));
  }

  // The arena is the one that was asked, which a borrowed block does not lie in.
  static HistoryEvent event_for(Action action, const Block& block, const Arena& arena);

 private:
  bool is_on_ = false;
  const int device_;
  std::shared_ptr<HistorySink> trace_;
  std::shared_ptr<HistorySink> observer_;
};

}  // namespace caulk::core
