// The part of Engine that looks after pools.
#include <utility>

#include "absl/strings/str_cat.h"
#include "allocator/base/text.hpp"
#include "allocator/core/engine.hpp"

namespace caulk::core {

PoolId Engine::create_pool(PoolKind kind, std::shared_ptr<SegmentSource> source) {
  const Lock lock(mutex_);
  Pool& pool = pools_.create(kind, supply_.backing_for(kind));
  if (source != nullptr) pool.source = sources_.emplace_back(std::move(source));
  parts_.recorder.record({.action = Action::kCreatePool, .pool = pool.id, .pool_kind = kind});
  return pool.id;
}

void Engine::begin_pool_scope(PoolId pool, StreamFilter filter, bool is_capture) {
  const Lock lock(mutex_);
  pools_.begin_scope(pool, std::move(filter), is_capture);
  if (!is_capture) return;
  parts_.fences.begin_capture();
  parts_.recorder.record({.action = Action::kBeginCapture, .pool = pool});
}

void Engine::end_pool_scope(PoolId pool) {
  const Lock lock(mutex_);
  const bool was_capture = pools_.is_capturing(pools_.get(pool));
  pools_.end_scope(pool);
  if (!was_capture) return;
  parts_.fences.end_capture();
  parts_.recorder.record({.action = Action::kEndCapture, .pool = pool});
}

void Engine::release_pool(PoolId pool) {
  const Lock lock(mutex_);
  pools_.release(pool);
  parts_.recorder.record({.action = Action::kReleasePool, .pool = pool});
}

void Engine::allocate_at(Address address, std::size_t request) {
  const Lock lock(mutex_);
  const std::size_t size =
      request - 1 < kMaxRequest ? block_size_for(request, options_.divisions) : 0;
  const auto find = [&]() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    Block* const block = parts_.heap.block_containing(address);
    return is_free(block) && size <= block->end() - address ? block : nullptr;
  };
  if (find() == nullptr && !parts_.fences.has_open_capture()) {
    const DeviceScope scope(*device_);
    parts_.deferred.wait_and_collect();
  }
  Block* const block = find();
  if (block == nullptr || size == 0 || raw(address) % kAlignment != 0) {
    throw Error(ErrorCode::kInvalidArgument,
                absl::StrCat("cannot allocate ", request, " bytes at ", to_hex(address),
                             ": no free block holds them"));
  }
  Arena& arena = *block->arena;
  hand_out(parts_.heap.split_free(block, address), size, request, arena);
}

// A source may need Python's lock, which comes before the device's.
void Engine::grow_from_source(const std::shared_ptr<SegmentSource>& source, std::size_t size,
                              Stream stream, PoolId pool) {
  const std::size_t segment = SegmentBacking::preferred_segment_size(size, options_);
  void* pointer = source->allocate(segment, stream);
  if (pointer == nullptr) {
    empty_cache();
    pointer = source->allocate(segment, stream);
  }
  if (pointer == nullptr) return;
  try {
    const Lock lock(mutex_);
    if (parts_.heap.block_containing(address_of(pointer)) != nullptr) {
      throw Error(ErrorCode::kInvalidArgument,
                  "a pool's source gave memory that is already this allocator's");
    }
    supply_.segments().adopt(arena_for(size, stream, pool), address_of(pointer), segment);
  } catch (const Error&) {
    source->free(pointer, segment, stream);
    throw;
  }
}

void Engine::return_to_sources() {
  std::vector<SegmentBacking::Loan> loans;
  std::vector<std::shared_ptr<SegmentSource>> spent;
  {
    const Lock lock(mutex_);
    if (sources_.empty() || parts_.fences.has_open_capture()) return;
    const DeviceScope scope(*device_);
    loans = supply_.segments().end_idle_loans();
    pools_.sweep();
    for (std::shared_ptr<SegmentSource>& source : sources_) {
      if (!pools_.uses(*source)) spent.push_back(std::move(source));
    }
    std::erase(sources_, nullptr);
  }
  for (const auto& [source, extent, stream] : loans)
    source->free(pointer_to(extent.begin), extent.size(), stream);
}

}  // namespace caulk::core
