// The part of PytorchPolicy that takes on a recorded state.
#include "tools/replay/pytorch/pytorch_policy.hpp"
#include "tools/trace/pytorch_sizes.hpp"

namespace caulk::replay::pytorch {

void PytorchPolicy::adopt_segment(const trace::Segment& segment, Stream stream) {
  const DeviceScope scope(*device_);
  Pool& pool = pools_.at(segment.pool);
  Cache& cache = segment.is_small ? pool.small : pool.large;
  if (!segment.is_expandable) {
    device_->place_next_at(segment.address);
    memory_.add_segment(cache, stream, segment.size);
    return;
  }

  if (raw(segment.range_base) % pytorch_sizes::kSmallSegment != 0) return;
  if (blocks_.containing(segment.address) == nullptr) {
    device_->place_next_at(segment.range_base);
    memory_.add_range(cache, stream);
  }
  CachedBlock* const gap = blocks_.containing(segment.address);
  if (gap != nullptr && gap->state == State::kUnmapped &&
      (segment.address - gap->base) % gap->cache->page_size == 0) {
    memory_.map(*gap, segment.address, segment.size);
  }
}

bool PytorchPolicy::adopt_block(Address address, std::size_t size) {
  CachedBlock* const block = blocks_.containing(address);
  if (block == nullptr || block->state != State::kFree || size > block->end() - address)
    return false;
  take(*block, address, size);
  return true;
}

std::size_t PytorchPolicy::size_taken(std::size_t request, Address address, std::size_t room) {
  const std::size_t size = settings_.block_size(request);
  const CachedBlock* const block = blocks_.containing(address);
  if (block == nullptr) return size;
  room = std::min(room, block->end() - address);
  return room < size || settings_.splits(size, room) ? size : room;
}

void PytorchPolicy::release_range(Address address, std::size_t size) {
  std::vector<CachedBlock*> idle;
  for (CachedBlock* block = blocks_.containing(address);
       block != nullptr && block->address < address + size; block = block->after) {
    if (block->state == State::kFree) idle.push_back(block);
  }
  const DeviceScope scope(*device_);
  memory_.release(idle);
}

}  // namespace caulk::replay::pytorch
