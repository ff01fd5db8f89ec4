// How PyTorch holds back a freed block that other streams used.
#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <utility>
#include <vector>

#include "caulk/device.hpp"
#include "tools/replay/pytorch/blocks.hpp"

namespace caulk::replay::pytorch {

class Events {
 public:
  Events(Device& device, Blocks& blocks) : device_(device), blocks_(blocks) {}

  // A capture forbids events, so they are then recorded at the first `collect` after it.
  void hold(CachedBlock& block, bool is_capturing) {
    unrecorded_.push_back(&block);
    if (!is_capturing) record();
  }

  // Frees the blocks whose events have finished; with `wait`, all of them.
  void collect(bool wait) {
    record();
    if (queues_.empty()) return;
    const DeviceScope scope(device_);
    for (auto& [stream, queue] : queues_) {
      for (; !queue.empty(); queue.pop_front()) {
        const auto [event, block] = queue.front();
        if (wait) device_.synchronize_event(event);
        if (!device_.is_finished(event)) break;
        device_.destroy_event(event);
        if (--block->awaited_events == 0) blocks_.change(*block, State::kFree);
      }
    }
    std::erase_if(queues_, [](const auto& entry) { return entry.second.empty(); });
  }

 private:
  void record() {
    for (CachedBlock* const block : std::exchange(unrecorded_, {})) {
      const DeviceScope scope(device_);
      for (const Stream stream : std::exchange(block->other_streams, {})) {
        const Event event = device_.create_event();
        device_.record_event(event, stream);
        queues_[stream.handle()].emplace_back(event, block);
        ++block->awaited_events;
      }
    }
  }

  Device& device_;
  Blocks& blocks_;
  std::vector<CachedBlock*> unrecorded_;
  std::map<std::uintptr_t, std::deque<std::pair<Event, CachedBlock*>>> queues_;
};

}  // namespace caulk::replay::pytorch
