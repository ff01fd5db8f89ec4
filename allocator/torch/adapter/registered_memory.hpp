// Memory from cuMemAlloc, for RDMA and IPC: what caulk.registered_memory() asks for.
#pragma once

#include <atomic>
#include <mutex>
#include <optional>

#include "allocator/torch/adapter/pytorch.hpp"
#include "caulk/allocator.hpp"

namespace caulk::torch {

class RegisteredMemory {
 public:
  explicit RegisteredMemory(Allocator& allocator) : allocator_(allocator) {}

  // Opens a scope on this thread with 1, and closes it with -1.
  static void change_depth(int change) {
    depth_on_this_thread() += change;
    depth_on_all_threads() += change;
  }
  // A shared library reaches a thread's own variable through a call, so the total is asked first.
  static bool is_wanted() {
    return C10_UNLIKELY(depth_on_all_threads().load(std::memory_order_relaxed) > 0) &&
           depth_on_this_thread() > 0;
  }

  // The pool is not let go of while a request is under way.
  [[gnu::noinline]] void* allocate(std::size_t size, Stream stream) {
    std::unique_lock lock(mutex_);
    if (!pool_) pool_ = allocator_.create_pool(PoolKind::kRegistered);
    const PoolId pool = *pool_;
    ++requests_;
    lock.unlock();
    const auto finish = c10::make_scope_exit([&] { --requests_; });
    return allocator_.allocate(size, stream, pool);
  }

  // Makes its idle memory releasable. Live blocks are unaffected.
  void let_go() {
    const std::lock_guard lock(mutex_);
    if (!pool_ || requests_ > 0) return;
    allocator_.release_pool(*pool_);
    pool_.reset();
  }

 private:
  static int& depth_on_this_thread() {
    thread_local int depth = 0;
    return depth;
  }
  static std::atomic<int>& depth_on_all_threads() {
    static constinit std::atomic<int> depth{0};
    return depth;
  }

  Allocator& allocator_;
  std::mutex mutex_;
  std::atomic<int> requests_{0};
  std::optional<PoolId> pool_;
};

}  // namespace caulk::torch
