#include "tools/replay/pytorch/memory.hpp"

#include <algorithm>
#include <utility>

#include "tools/trace/pytorch_sizes.hpp"

namespace caulk::replay::pytorch {

bool Memory::has_room_for(std::size_t size) {
  const MemoryInfo card = device_.peek_memory();
  // The driver hands out memory in units of this.
  const std::size_t needed = card.total - card.free + round_up(size, pytorch_sizes::kSmallSegment);
  auto& [least, most] = like_capacities_;
  if (needed > card.total) {
    most = std::min(most, needed - 1);
    return false;
  }
  least = std::max(least, needed);
  return true;
}

CachedBlock* Memory::add_segment(Cache& cache, Stream stream, std::size_t size) {
  if (!has_room_for(size)) return nullptr;
  const std::optional<Address> address = device_.allocate_segment(size);
  if (!address) return nullptr;
  reserved_.raise(size);
  announce_({true, *address, size, false, cache.is_small});
  return &blocks_.add_segment(
      {.address = *address, .size = size, .stream = stream, .cache = &cache});
}

CachedBlock* Memory::expand(Cache& cache, Stream stream, std::size_t size) {
  CachedBlock* block = first_run_holding(cache, stream, size);
  if (block == nullptr) {
    if (size > settings_.range_size) return nullptr;
    block = &add_range(cache, stream);
  }
  if (block->state == State::kUnmapped) block = map(*block, block->address, size);
  while (block != nullptr && block->size < size) {
    block = map(*block->after, block->end(), size - block->size);
  }
  return block;
}

CachedBlock* Memory::first_run_holding(const Cache& cache, Stream stream, std::size_t size) {
  auto gap = cache.unmapped.lower_bound({stream.handle(), Address{}});
  for (; gap != cache.unmapped.end() && gap->second->stream == stream; ++gap) {
    CachedBlock* const lower = gap->second->before;
    CachedBlock* const first =
        lower != nullptr && lower->state == State::kFree ? lower : gap->second;
    for (const CachedBlock* last = first; last != nullptr && last->state != State::kActive;
         last = last->after) {
      if (last->end() - first->address >= size) return first;
    }
  }
  return nullptr;
}

CachedBlock& Memory::add_range(Cache& cache, Stream stream) {
  const std::size_t page = cache.page_size;
  const std::size_t size = std::max(page, round_down(settings_.range_size, page));
  return blocks_.add_segment({.address = device_.reserve_addresses(size),
                              .size = size,
                              .stream = stream,
                              .cache = &cache,
                              .is_expandable = true,
                              .state = State::kUnmapped});
}

CachedBlock* Memory::map(CachedBlock& gap, Address address, std::size_t size) {
  const std::size_t page = gap.cache->page_size;
  size = round_up(std::min(size, gap.end() - address), page);
  // PyTorch creates pages until one fails, then releases them. That waste is not charged to it.
  if (!has_room_for(size)) return nullptr;
  for (std::size_t offset = 0; offset < size; offset += page) {
    const PageHandle handle = device_.create_page(page).value();  // NOLINT(*-optional-access)
    device_.map(address + offset, page, handle);
    handles_[address + offset] = handle;
  }
  device_.set_access(address, size, device_.ordinal());
  reserved_.raise(size);
  announce_({true, address, size, true, gap.cache->is_small});
  return &blocks_.change(gap, address, size, State::kFree);
}

void Memory::release(const std::vector<CachedBlock*>& free_blocks) {
  bool synchronized = false;
  for (CachedBlock* const block : free_blocks) {
    if (block->is_expandable) {
      unmap_pages_in(*block);
    } else if (block->fills_segment()) {
      // cudaFree waits for the device. After the first, there is nothing left to wait for.
      if (!std::exchange(synchronized, true)) device_.synchronize();
      device_.free_segment(block->address);
      reserved_.current -= block->size;
      announce_({false, block->address, block->size});
      blocks_.remove_segment(*block);
    }
  }
}

void Memory::unmap_pages_in(CachedBlock& block) {
  const std::size_t page = block.cache->page_size;
  const auto [begin, end] = block.whole_pages();
  if (begin >= end) return;

  device_.synchronize_stream(block.stream);
  device_.unmap(begin, end - begin);
  for (Address each = begin; each < end; each = each + page) {
    device_.release_page(handles_.extract(each).mapped());
  }
  reserved_.current -= end - begin;
  announce_({false, begin, end - begin, true});

  CachedBlock& gap = blocks_.change(block, begin, end - begin, State::kUnmapped);
  if (!gap.fills_segment()) return;
  device_.free_addresses(gap.address, gap.size);
  blocks_.remove_segment(gap);
}

}  // namespace caulk::replay::pytorch
