// Maps PyTorch's counted memory pools on one device to Caulk's. It needs no PyTorch header.
#pragma once

#include <atomic>
#include <map>
#include <memory>
#include <mutex>
#include <utility>

#include "caulk/allocator.hpp"

namespace caulk::torch {

// c10::MempoolId_t.
using MempoolId = std::pair<unsigned long long, unsigned long long>;  // NOLINT(google-runtime-int)
using TorchFilter = std::function<bool(CUstream_st*)>;

class CountedPools {
 public:
  explicit CountedPools(Allocator& allocator) : allocator_(allocator) {}

  PoolId retain(MempoolId name, const std::shared_ptr<SegmentSource>& source = nullptr) {
    const std::lock_guard lock(mutex_);
    auto entry = entries_.find(name);
    if (entry == entries_.end()) {
      const PoolKind kind = source != nullptr ? PoolKind::kRegistered : PoolKind::kSticky;
      entry = entries_.emplace(name, Entry{create(name, kind, source), source}).first;
    }
    ++entry->second.uses;
    return entry->second.pool;
  }

  // PyTorch asks for this as it makes the pool, so the one that is replaced is empty.
  void forbid_splits(MempoolId name) {
    const std::lock_guard lock(mutex_);
    Entry& entry = entry_for(name);
    const PoolId unsplit = create(name, PoolKind::kUnsplit, entry.source.lock());
    allocator_.release_pool(std::exchange(entry.pool, unsplit));
  }

  void release(MempoolId name) {
    const std::lock_guard lock(mutex_);
    Entry& entry = entry_for(name);
    if (--entry.uses > 0) return;
    allocator_.release_pool(entry.pool);
    set_capturing(entry, false);
    entries_.erase(name);
  }

  // PyTorch opens a scope in the same way for a graph and for a MemPool. But it does so before the
  // capture begins, when a graph's filter accepts no stream yet and any other accepts the current
  // one.
  void begin_scope(MempoolId name, TorchFilter filter, CUstream_st* current, bool is_capturing) {
    const bool is_for_graph = is_capturing || !filter(current);
    StreamFilter covers = [filter = std::move(filter)](Stream stream) {
      return filter(stream.native());
    };
    const PoolId pool = retain(name);
    try {
      is_for_graph ? allocator_.begin_capture(pool, std::move(covers))
                   : allocator_.begin_pool_scope(pool, std::move(covers));
    } catch (const Error&) {
      release(name);
      throw;
    }
    const std::lock_guard lock(mutex_);
    set_capturing(entry_for(name), is_for_graph);
  }

  void end_scope(MempoolId name) {
    const std::lock_guard lock(mutex_);
    Entry& entry = entry_for(name);
    allocator_.end_pool_scope(entry.pool);
    set_capturing(entry, false);
  }

  // It takes no lock, since the threads of other GPUs ask.
  bool has_open_capture() const { return open_captures_ > 0; }

  PoolId find(MempoolId name) {
    const std::lock_guard lock(mutex_);
    return entry_for(name).pool;
  }

  int uses(MempoolId name) {
    const std::lock_guard lock(mutex_);
    const auto entry = entries_.find(name);
    return entry == entries_.end() ? 0 : entry->second.uses;
  }

  // Safe under the allocator's lock. A released pool keeps its name, since its blocks may live on.
  MempoolId name_of(PoolId pool) {
    if (pool == PoolId::kDefault) return {};
    const std::lock_guard lock(names_mutex_);
    const auto name = names_.find(pool);
    return name == names_.end() ? MempoolId{} : name->second;
  }

 private:
  struct Entry {
    PoolId pool{};
    // The allocator owns it, and destroys it with no lock held.
    std::weak_ptr<SegmentSource> source;
    int uses = 0;
    bool is_capturing = false;
  };

  PoolId create(MempoolId name, PoolKind kind, std::shared_ptr<SegmentSource> source) {
    const PoolId pool = source != nullptr ? allocator_.create_pool(std::move(source), kind)
                                          : allocator_.create_pool(kind);
    const std::lock_guard lock(names_mutex_);
    names_[pool] = name;
    return pool;
  }

  void set_capturing(Entry& entry, bool is_capturing) {
    if (std::exchange(entry.is_capturing, is_capturing) != is_capturing)
      open_captures_ += is_capturing ? 1 : -1;
  }

  Entry& entry_for(MempoolId name) {
    const auto entry = entries_.find(name);
    if (entry == entries_.end())
      throw Error(ErrorCode::kInvalidArgument, "the memory pool does not exist on this GPU");
    return entry->second;
  }

  Allocator& allocator_;
  // Taken before the allocator's lock; `names_mutex_` is taken after it.
  std::mutex mutex_;
  std::map<MempoolId, Entry> entries_;
  std::atomic<int> open_captures_{0};
  std::mutex names_mutex_;
  std::map<PoolId, MempoolId> names_;
};

}  // namespace caulk::torch
