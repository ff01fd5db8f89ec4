// What torch.cuda.memory._record_memory_history() keeps.
#pragma once

#include <algorithm>
#include <atomic>
#include <deque>
#include <mutex>
#include <string>
#include <unordered_map>
#include <utility>
#include <vector>

#include "allocator/torch/adapter/pytorch.hpp"

namespace caulk::torch {

struct HistorySettings {
  bool is_enabled = false;
  native::CreateContextFn gather = nullptr;
  std::size_t most_entries = 1;
  RecordContext stacks = RecordContext::NEVER;
  std::vector<TraceEntry::Action> skipped;
};

// The labels that the calling thread's events carry.
struct Labels {
  std::vector<std::string> compile_contexts;
  std::string metadata;

  // Never destroyed, since a thread frees tensors while it exits.
  static Labels* of_this_thread(bool create = false) {
    thread_local Labels* labels = nullptr;
    if (labels == nullptr && create) labels = new Labels;
    return labels;
  }
};

// For all devices. Its lock is taken after the allocator's.
class History {
 public:
  // Gathers the caller's stack, which takes Python's lock and so must come before the allocator's,
  // and lends it to the events of the call.
  class Call {
   public:
    Call(const History& history, RecordContext needed) {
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
    is_wanted_ = is_enabled_ || !trackers_.empty() || !holders_.empty();
    if (is_enabled_ && !clear) return;
    entries_.clear();
    annotations_.clear();
  }

  void add_tracker(native::AllocatorTraceTracker tracker) {
    const std::lock_guard lock(mutex_);
    trackers_.push_back(std::move(tracker));
    is_wanted_ = true;
  }

  bool is_enabled() const { return is_enabled_; }
  bool is_wanted() const { return is_wanted_.load(std::memory_order_relaxed); }

  void add(TraceEntry entry) {
    const std::lock_guard lock(mutex_);
    Context context = Call::context();
    if (entry.action_ == TraceEntry::ALLOC && context != nullptr) holders_[entry.addr_] = context;
    if (entry.action_ == TraceEntry::FREE_REQUESTED ||
        entry.action_ == TraceEntry::FREE_COMPLETED) {
      // A free that has no stack of its own shows where the block was made.
      const auto holder = holders_.find(entry.addr_);
      const bool has_own_stack = settings_.stacks == RecordContext::ALL && context != nullptr;
      if (!has_own_stack) context = holder != holders_.end() ? holder->second : nullptr;
      if (entry.action_ == TraceEntry::FREE_COMPLETED && holder != holders_.end())
        holders_.erase(holder);
    }
    if (settings_.stacks >= RecordContext::ALLOC) entry.context_ = std::move(context);
    label(entry);
    for (const native::AllocatorTraceTracker& tracker : trackers_) tracker(entry);
    if (!is_enabled_ || std::ranges::count(settings_.skipped, entry.action_) > 0) return;
    std::deque<TraceEntry>& ring = entries_[entry.device_];
    push(ring, std::move(entry));
  }

  void annotate(Annotation annotation) {
    const std::lock_guard lock(mutex_);
    if (is_enabled_) push(annotations_, std::move(annotation));
  }

  Context holder_of(std::uintptr_t address) const {
    const std::lock_guard lock(mutex_);
    const auto holder = holders_.find(address);
    return holder != holders_.end() ? holder->second : nullptr;
  }

  std::vector<TraceEntry> entries_of(int device) {
    const std::lock_guard lock(mutex_);
    return {entries_[device].begin(), entries_[device].end()};
  }

  std::vector<Annotation> annotations() const {
    const std::lock_guard lock(mutex_);
    return {annotations_.begin(), annotations_.end()};
  }

 private:
  static void label(TraceEntry& entry) {
    const Labels* const labels = Labels::of_this_thread();
    const bool is_compiled = labels != nullptr && !labels->compile_contexts.empty();
    entry.compile_context_ = is_compiled ? labels->compile_contexts.back() : "N/A";
#if CAULK_TORCH_MINOR >= 10
    if (labels != nullptr && entry.user_metadata_.empty()) entry.user_metadata_ = labels->metadata;
#endif
  }

  template <typename Entry>
  void push(std::deque<Entry>& ring, Entry entry) const {
    while (!ring.empty() && ring.size() >= settings_.most_entries) ring.pop_front();
    ring.push_back(std::move(entry));
  }

  std::atomic<bool> is_wanted_{false};
  std::atomic<bool> is_enabled_{false};
  std::atomic<RecordContext> stacks_{RecordContext::NEVER};
  std::atomic<native::CreateContextFn> gather_{nullptr};
  mutable std::mutex mutex_;
  HistorySettings settings_;
  std::vector<native::AllocatorTraceTracker> trackers_;
  std::unordered_map<int, std::deque<TraceEntry>> entries_;
  std::deque<Annotation> annotations_;
  // Where each live block was allocated.
  std::unordered_map<std::uintptr_t, Context> holders_;
};

}  // namespace caulk::torch
