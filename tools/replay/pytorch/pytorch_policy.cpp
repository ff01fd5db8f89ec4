#include "tools/replay/pytorch/pytorch_policy.hpp"

#include <algorithm>
#include <iterator>
#include <utility>

#include "tools/trace/pytorch_sizes.hpp"

namespace caulk::replay::pytorch {

PytorchPolicy::PytorchPolicy(std::shared_ptr<SimulatedDevice> device, const Settings& settings)
    : device_(std::move(device)), settings_(settings) {
  create_pool(PoolId::kDefault, PoolKind::kPrivate);
  if (settings_.memory_fraction < 1) {
    const auto card = static_cast<double>(device_->peek_memory().total);
    limit_ = static_cast<std::size_t>(settings_.memory_fraction * card);
  }
}

std::optional<Address> PytorchPolicy::allocate(std::size_t request, Stream stream, PoolId pool) {
  if (captures_ == 0) events_.collect(/*wait=*/false);
  const std::size_t size = settings_.block_size(request);
  Pool& home = pools_.at(pool);
  Cache& cache = size <= pytorch_sizes::kLargestSmallBlock ? home.small : home.large;

  CachedBlock* block = search(cache, stream, size);
  if (block == nullptr) block = grow_or_recover(home, cache, stream, size);
  if (block == nullptr) return std::nullopt;
  take(*block, block->address, settings_.splits(size, block->size) ? size : block->size);
  return block->address;
}

void PytorchPolicy::take(CachedBlock& block, Address address, std::size_t size) {
  blocks_.change(block, address, size, State::kActive);
  allocated_.raise(size);
}

CachedBlock* PytorchPolicy::search(Cache& cache, Stream stream, std::size_t size) {
  ++cache.searches;
  const auto is_ours = [&](auto entry) {
    return entry != cache.free.end() && entry->second->stream == stream;
  };
  // A block that could grow in place counts as larger, so the end of a range is used last.
  const auto reach = [](auto entry) {
    const CachedBlock* const next = entry->second->after;
    return entry->second->size +
           (next != nullptr && next->state == State::kUnmapped ? next->size : 0);
  };

  auto best = cache.first_free(stream, size);
  for (; is_ours(best) && best->second->is_expandable; ++best) {
    // With the setting off, ranges left from when it was on are passed over.
    if (!settings_.expandable_segments) continue;
    if (!is_ours(std::next(best)) || reach(std::next(best)) >= reach(best)) break;
  }
  return is_ours(best) && settings_.accepts(size, best->second->size) ? best->second : nullptr;
}

CachedBlock* PytorchPolicy::grow(Pool& pool, Cache& cache, Stream stream, std::size_t size) {
  const std::size_t segment = settings_.segment_size(size);
  if (memory_.reserved().current + segment > limit_) return nullptr;
  return settings_.expandable_segments && pool.may_expand
             ? memory_.expand(cache, stream, size)
             : memory_.add_segment(cache, stream, segment);
}

// PyTorch does not search again after a release, though one can make a block usable.
CachedBlock* PytorchPolicy::grow_or_recover(Pool& pool, Cache& cache, Stream stream,
                                            std::size_t size) {
  const DeviceScope scope(*device_);
  collect_garbage();
  if (CachedBlock* const block = grow(pool, cache, stream, size)) return block;
  if (release_oversize_blocks(cache, stream, size)) {
    if (CachedBlock* const block = grow(pool, cache, stream, size)) return block;
  }
  if (captures_ > 0) return nullptr;
  empty_cache();
  return grow(pool, cache, stream, size);
}

// Frees one block that is large enough, or else the largest ones. False if they fall short.
bool PytorchPolicy::release_oversize_blocks(const Cache& cache, Stream stream, std::size_t size) {
  if (settings_.max_split_size == kUnlimited) return false;
  const std::size_t wanted = std::max(size, settings_.max_split_size);
  const auto enough = cache.first_free(stream, wanted);
  if (enough != cache.free.end() && enough->second->stream == stream &&
      !enough->second->is_expandable) {
    memory_.release({enough->second});
    return true;
  }

  std::vector<CachedBlock*> chosen;
  std::size_t total = 0;
  const auto oversize = cache.first_free(stream, settings_.max_split_size);
  for (auto entry = enough; entry != oversize && total < wanted;) {
    CachedBlock* const block = (--entry)->second;
    if (block->is_expandable) continue;
    chosen.push_back(block);
    total += block->size;
  }
  memory_.release(chosen);
  return total >= wanted;
}

// Each pass frees every whole large segment of at least the mean age, even beyond the target.
void PytorchPolicy::collect_garbage() {
  if (settings_.garbage_collection_threshold == 0 || limit_ == kUnlimited) return;
  const auto target = static_cast<std::size_t>(settings_.garbage_collection_threshold *
                                               static_cast<double>(limit_));
  const Cache& cache = pools_.at(PoolId::kDefault).large;
  const auto age = [&](const CachedBlock* block) { return cache.searches - block->cached_at; };

  while (memory_.reserved().current > target) {
    std::vector<CachedBlock*> idle = cache.releasable_blocks();
    std::erase_if(idle, [](const CachedBlock* each) { return each->is_expandable; });
    if (idle.empty()) return;
    std::uint64_t total_age = 0;
    for (const CachedBlock* block : idle) total_age += age(block);
    const std::size_t count = idle.size();
    std::erase_if(idle, [&](const CachedBlock* each) { return age(each) * count < total_age; });
    memory_.release(idle);
  }
}

void PytorchPolicy::free(Address address) {
  CachedBlock& block = blocks_.active_at(address);
  allocated_.current -= block.size;
  if (block.other_streams.empty()) {
    blocks_.change(block, State::kFree);
  } else {
    events_.hold(block, captures_ > 0);
  }
}

void PytorchPolicy::record_stream(Address address, Stream stream) {
  CachedBlock& block = blocks_.active_at(address);
  if (stream != block.stream && std::ranges::count(block.other_streams, stream) == 0) {
    block.other_streams.push_back(stream);
  }
}

void PytorchPolicy::release_cache(bool spares_default_pool) {
  if (captures_ > 0) return;
  const DeviceScope scope(*device_);
  events_.collect(/*wait=*/true);
  std::vector<CachedBlock*> idle;
  const auto gather = [&](PoolId id) {
    const Pool& pool = pools_.at(id);
    std::ranges::copy(pool.large.releasable_blocks(), std::back_inserter(idle));
    std::ranges::copy(pool.small.releasable_blocks(), std::back_inserter(idle));
  };
  if (!spares_default_pool) gather(PoolId::kDefault);
  std::ranges::for_each(released_, gather);
  memory_.release(idle);
  std::erase_if(released_, [&](PoolId id) {
    return pools_.at(id).large.segments + pools_.at(id).small.segments == 0;
  });
}

void PytorchPolicy::create_pool(PoolId pool, PoolKind kind) {
  pools_[pool] = {.small = {.is_small = true, .page_size = pytorch_sizes::kSmallSegment},
                  .large = {.page_size = settings_.large_segment},
                  .may_expand = kind != PoolKind::kRegistered && kind != PoolKind::kUnsplit};
}

Usage PytorchPolicy::usage() const {
  Usage usage{allocated_, memory_.reserved()};
  // A fraction is the one setting that looks at the size of the card.
  if (settings_.memory_fraction >= 1) usage.like_capacities = memory_.like_capacities();
  return usage;
}

}  // namespace caulk::replay::pytorch
