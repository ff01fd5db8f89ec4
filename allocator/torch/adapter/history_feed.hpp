// Turns one allocator's events into the entries of PyTorch's history.
#pragma once

#include <memory>
#include <new>

#include "allocator/torch/adapter/history.hpp"
#include "allocator/torch/counted_pools.hpp"

namespace caulk::torch {

class HistoryFeed final : public HistorySink {
 public:
  HistoryFeed(History& history, CountedPools& pools) : history_(history), pools_(pools) {}

  static void attach(Allocator& allocator, const std::shared_ptr<HistorySink>& feed) {
    is_attaching() = true;
    const auto finish = c10::make_scope_exit([] { is_attaching() = false; });
    allocator.add_sink(feed);
  }

  void record(const HistoryEvent& event) noexcept override {
    // A recording opens with the present state, whose pending frees came earlier.
    if (event.action == Action::kFreePending && is_attaching()) return;
    try {
      if (history_.is_wanted()) translate(event);
    } catch (const std::bad_alloc&) {
      warn_of_lost_event("the host had no memory for the history");
    }
  }

 private:
  static bool& is_attaching() {
    thread_local bool flag = false;
    return flag;
  }

  void translate(const HistoryEvent& event) {
    const auto add_at = [&](std::size_t address, TraceEntry::Action action, std::size_t size) {
      history_.add({action, static_cast<c10::DeviceIndex>(event.device), address, size,
                    event.handle.native(), pools_.name_of(event.pool)});
    };
    const auto add = [&](TraceEntry::Action action, std::size_t size) {
      add_at(raw(event.address), action, size);
    };
    switch (event.action) {
      case Action::kAllocate: return add(TraceEntry::ALLOC, event.size);
      case Action::kFreePending: return add(TraceEntry::FREE_REQUESTED, event.size);
      case Action::kFree: add(TraceEntry::FREE_REQUESTED, event.size); [[fallthrough]];
      case Action::kFreeDone: return add(TraceEntry::FREE_COMPLETED, event.size);
      case Action::kMemoryObtained:
        return add(event.is_pages ? TraceEntry::SEGMENT_MAP : TraceEntry::SEGMENT_ALLOC,
                   event.full_size);
      case Action::kMemoryReleased:
        return add(event.is_pages ? TraceEntry::SEGMENT_UNMAP : TraceEntry::SEGMENT_FREE,
                   event.full_size);
      // PyTorch keeps the card's free memory in place of an address.
      case Action::kOutOfMemory:
        return add_at(event.shortage->device_free, TraceEntry::OOM, event.full_size);
      default: return;
    }
  }

  History& history_;
  CountedPools& pools_;
};

}  // namespace caulk::torch
