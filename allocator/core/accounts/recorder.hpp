// Tells the history sinks, if there are any, what the allocator does.
#pragma once

#include <memory>
#include <vector>

#include "allocator/core/blocks/arena.hpp"
#include "caulk/history.hpp"

namespace caulk::core {

class Recorder {
 public:
  explicit Recorder(int device) : device_(device) {}

  void add_sink(const std::shared_ptr<HistorySink>& sink);
  // A sink that was added twice stays once.
  void remove_sink(const std::shared_ptr<HistorySink>& sink);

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

  // Whether there is any sink. The fast path reads one byte, and not the vector's two ends.
  bool is_on_ = false;
  const int device_;
  std::vector<std::shared_ptr<HistorySink>> sinks_;
};

}  // namespace caulk::core
