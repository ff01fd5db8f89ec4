// Tells the history sink, if there is one, what the allocator does.
#pragma once

#include <memory>
#include <utility>

#include "allocator/core/block.hpp"
#include "caulk/history.hpp"

namespace caulk::core {

class Recorder {
 public:
  explicit Recorder(int device) : device_(device) {}

  // Returns the previous sink, so that the caller can drop it outside the lock.
  std::shared_ptr<HistorySink> exchange_sink(std::shared_ptr<HistorySink> sink) {
    return std::exchange(sink_, std::move(sink));
  }

  bool is_on() const { return sink_ != nullptr; }

  void record(HistoryEvent event) const {
    if (!is_on()) return;
    event.device = device_;
    sink_->record(event);
  }

  void record(Action action, const Block& block) const {
    if (is_on()) [[unlikely]] {
      record({.action = action, .address = block.address});
    }
  }

 private:
  std::shared_ptr<HistorySink> sink_;
  const int device_;
};

}  // namespace caulk::core
