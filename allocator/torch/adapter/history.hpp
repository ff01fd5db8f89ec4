// What torch.cuda.memory._record_memory_history() keeps.
#pragma once

#include <c10/util/flat_hash_map.h>

#include <algorithm>
#include <atomic>
#include <cstdio>
#include <deque>
#include <mutex>
#include <optional>
#include <utility>
#include <vector>

#include "allocator/recorder/flight_recorder.hpp"
#include "allocator/torch/adapter/labels.hpp"
#include "allocator/torch/adapter/pytorch.hpp"

namespace caulk::torch {

struct HistorySettings {
  bool is_enabled = false;
  native::CreateContextFn gather = nullptr;
  std::size_t most_entries = 1;
  RecordContext stacks = RecordContext::NEVER;
  std::vector<TraceEntry::Action> skipped;
};

// Half the size of a TraceEntry, and with no strings to copy.
struct Entry {
  TraceEntry::Action action = TraceEntry::ALLOC;
  c10::DeviceIndex device = 0;
  std::size_t address = 0;
  std::size_t size = 0;
  cudaStream_t stream = nullptr;
  c10::cuda::MempoolId_t pool{};
  c10::approx_time_t time = c10::getApproximateTime();
  Context context{};
  std::shared_ptr<const Caption> caption = Labels::current();

  TraceEntry expand() const {
    const Caption labels = caption != nullptr ? *caption : Caption{};
    TraceEntry entry(action, device, address, size, stream, pool, time, context,
                     labels.compile_context);
    set_user_metadata(entry, labels.metadata);
    return entry;
  }
};

// Events come from the middle of a change to the allocator, which an exception must not stop. It is
// not one of PyTorch's warnings, since a program can turn those into exceptions.
inline void warn_of_lost_event(const char* cause) noexcept {
  static std::atomic<bool> has_warned{false};
  if (has_warned.exchange(true)) return;
  std::fprintf(stderr, "caulk: %s, so it has missed an event; the job goes on\n", cause);
}

// For all devices. Its lock is taken after the allocator's.
class History {
 public:
  // Gathers the caller's stack, which takes Python's lock and so must come before the allocator's,
  // and lends it to the events of the call. The flight recorder takes one of its own, for requests.
  class Call {
   public:
    Call(const History& history, RecordContext needed) {
      if (needed == RecordContext::STATE && history.has_recorder_) request_.emplace();
      if (history.stacks_.load(std::memory_order_relaxed) < needed) return;
      const native::CreateContextFn gather = history.gather_;
      if (gather == nullptr) return;
      context_ = gather();
      outer_ = std::exchange(current(), &context_);
      is_lent_ = true;
    }
    Call(const Call&) = delete;
    Call& operator=(const Call&) = delete;
    ~Call() {
      if (is_lent_) current() = outer_;
    }

    static Context context() { return current() != nullptr ? *current() : nullptr; }

   private:
    static const Context*& current() {
      thread_local const Context* context = nullptr;
      return context;
    }

    std::optional<recorder::Request> request_;
    Context context_;
    const Context* outer_ = nullptr;
    bool is_lent_ = false;
  };

  void configure(HistorySettings settings, bool clear) {
    const std::lock_guard lock(mutex_);
    gather_ = settings.gather;
    stacks_ = settings.is_enabled ? settings.stacks : RecordContext::NEVER;
    is_enabled_ = settings.is_enabled;
    settings_ = std::move(settings);
    note_whether_wanted();
    if (is_enabled_ && !clear) return;
    entries_.clear();
    annotations_.clear();
  }

  void add_tracker(native::AllocatorTraceTracker tracker) {
    const std::lock_guard lock(mutex_);
    trackers_.push_back(std::move(tracker));
    note_whether_wanted();
  }

  void note_recorder() {
    const std::lock_guard lock(mutex_);
    has_recorder_ = true;
    note_whether_wanted();
  }

  bool has_recorder() const { return has_recorder_; }
  bool is_enabled() const { return is_enabled_; }
  bool wants_stack(RecordContext needed) const {
    return anyones_stacks_.load(std::memory_order_relaxed) >= needed;
  }
  // Whether anything would be done with an event.
  bool is_wanted() const { return is_wanted_.load(std::memory_order_relaxed); }

  void add(Entry entry) {
    const std::lock_guard lock(mutex_);
    Context context = context_for(entry);
    if (settings_.stacks >= RecordContext::ALLOC) entry.context = std::move(context);
    for (const native::AllocatorTraceTracker& tracker : trackers_) {
      try {
        tracker(entry.expand());
      } catch (...) {
        warn_of_lost_event("a trace tracker threw an exception");
      }
    }
    if (!is_enabled_ || std::ranges::count(settings_.skipped, entry.action) > 0) return;
    std::deque<Entry>& ring = ring_of(entry.device);
    push(ring, std::move(entry));
  }

  void annotate(c10::DeviceIndex device,
                const std::vector<std::pair<std::string, std::string>>& fields) {
    Annotation annotation(device, c10::getApproximateTime());
    for (const auto& [key, value] : fields) annotation.recordUserMetadata(key, value);
    const std::lock_guard lock(mutex_);
    if (is_enabled_) push(annotations_, std::move(annotation));
  }

  Context holder_of(std::uintptr_t address) const {
    const std::lock_guard lock(mutex_);
    const auto holder = holders_.find(address);
    return holder != holders_.end() ? holder->second : nullptr;
  }

  std::vector<TraceEntry> entries_of(c10::DeviceIndex device) {
    const std::lock_guard lock(mutex_);
    std::vector<TraceEntry> expanded;
    expanded.reserve(ring_of(device).size());
    for (const Entry& entry : ring_of(device)) expanded.push_back(entry.expand());
    return expanded;
  }

  std::vector<Annotation> annotations() const {
    const std::lock_guard lock(mutex_);
    return {annotations_.begin(), annotations_.end()};
  }

  // Turns the entries' times into the wall's.
  c10::ApproximateClockToUnixTimeConverter clock;

 private:
  void note_whether_wanted() {
    const RecordContext recorders = has_recorder_ ? RecordContext::STATE : RecordContext::NEVER;
    anyones_stacks_.store(std::max(stacks_.load(), recorders), std::memory_order_relaxed);
    is_wanted_.store(is_enabled_ || !trackers_.empty() || !holders_.empty(),
                     std::memory_order_relaxed);
  }

  // A free that has no stack of its own shows where the block was made.
  Context context_for(const Entry& entry) {
    Context context = Call::context();
    if (entry.action == TraceEntry::ALLOC && context != nullptr) holders_[entry.address] = context;
    const bool is_last = entry.action == TraceEntry::FREE_COMPLETED;
    if (!is_last && entry.action != TraceEntry::FREE_REQUESTED) return context;

    if (settings_.stacks != RecordContext::ALL) context = nullptr;
    const auto holder = holders_.find(entry.address);
    if (holder == holders_.end()) return context;
    if (context == nullptr) context = holder->second;
    if (is_last) {
      holders_.erase(holder);
      note_whether_wanted();
    }
    return context;
  }

  std::deque<Entry>& ring_of(c10::DeviceIndex device) {
    const std::size_t index = static_cast<unsigned char>(device);
    if (index >= entries_.size()) entries_.resize(index + 1);
    return entries_[index];
  }

  template <typename Item>
  void push(std::deque<Item>& ring, Item item) const {
    while (!ring.empty() && ring.size() >= settings_.most_entries) ring.pop_front();
    ring.push_back(std::move(item));
  }

  std::atomic<bool> is_wanted_{false};
  std::atomic<bool> is_enabled_{false};
  std::atomic<RecordContext> stacks_{RecordContext::NEVER};
  std::atomic<bool> has_recorder_{false};
  std::atomic<RecordContext> anyones_stacks_{RecordContext::NEVER};
  std::atomic<native::CreateContextFn> gather_{nullptr};
  mutable std::mutex mutex_;
  HistorySettings settings_;
  std::vector<native::AllocatorTraceTracker> trackers_;
  // By device.
  std::vector<std::deque<Entry>> entries_;
  std::deque<Annotation> annotations_;
  // Where each live block was allocated.
  ska::flat_hash_map<std::uintptr_t, Context> holders_;
};

}  // namespace caulk::torch
