#include "allocator/core/backings/overflow/overflow_backing.hpp"

#include <algorithm>

namespace caulk::core {

OverflowBacking::OverflowBacking(Device& device, Heap& heap, Ledger& ledger, const Budget& budget,
                                 std::size_t granularity, std::size_t limit)
    : device_(device),
      heap_(heap),
      ledger_(ledger),
      budget_(budget),
      unit_(std::max(granularity, 2 * kLargestSmall)),
      host_(device, ledger, unit_, limit),
      accessors_{device.ordinal()} {}

// A large block has its span to itself. A guest would keep all of it from going back.
SplitRules OverflowBacking::rules_for(Band band) const {
  if (band == Band::kSmall) return {.is_overflow = true};
  return {.min_remainder = kUnlimited, .max_split_size = 0, .is_overflow = true};
}

Block* OverflowBacking::grow(PoolArena& arena, std::size_t size, Fencer* /*fencer*/) {
  size = round_up(size, unit_);
  try {
    // The extra unit keeps it from adjoining the next, which a snapshot would show as one run.
    const Address start = device_.reserve_addresses(size + unit_);
    Range& range = ranges_[start] = {.addresses = {start, start + size}};
    if (fill(range)) {
      range.is_span = true;
      ledger_.enter_arrival(range.addresses, arena);
      return heap_.add_span(arena, range.addresses, BlockState::kFree);
    }
  } catch (const DriverError& error) {
    if (!error.is_out_of_memory()) throw;
  }
  take_apart_remnants();
  // The host may be short of memory.
  host_.release_kept();
  return nullptr;
}

bool OverflowBacking::fill(Range& range) {
  // Small blocks and kernels that load late find this much on the card still.
  constexpr std::size_t kCushion = 16 * kMiB;
  // If another process has just taken some of the room, at most this much more goes to the host.
  constexpr std::size_t kLargestCardPage = 128 * kMiB;
  const std::size_t size = range.addresses.size();
  const std::size_t room = round_down(budget_.room(), unit_);
  const std::size_t beyond_host = size - std::min(size, host_.room());
  if (beyond_host > room) return false;
  const std::size_t for_card =
      std::min(size, std::max(beyond_host, round_down(room - std::min(room, kCushion), unit_)));

  while (range.filled < for_card) {
    const std::size_t part = std::min(for_card - range.filled, round_up(kLargestCardPage, unit_));
    const std::optional<PageHandle> handle = device_.create_page(part);
    if (!handle) break;
    ledger_.enter_reserved(part);
    range.on_card += part;
    add_page(range, {*handle, part});
  }
  while (range.filled < size) {
    const std::optional<Slab> page = host_.take(size - range.filled);
    if (!page) return false;
    add_page(range, *page);
  }
  for (const int accessor : accessors_) device_.set_access(range.addresses.begin, size, accessor);
  return true;
}

void OverflowBacking::add_page(Range& range, const Slab& page) {
  const Address address = range.addresses.begin + range.filled;
  range.pages.push_back(page);
  range.filled += page.size;
  range.is_last_mapped = false;
  device_.map(address, page.size, page.handle);
  range.is_last_mapped = true;
}

// No work may be using it.
void OverflowBacking::take_apart(Range& range) {
  for (; !range.pages.empty(); range.pages.pop_back()) {
    const Slab& page = range.pages.back();
    const std::size_t offset = range.filled - page.size;
    if (range.is_last_mapped) device_.unmap(range.addresses.begin + offset, page.size);
    range.is_last_mapped = false;
    if (offset < range.on_card) {
      device_.release_page(page.handle);
      ledger_.enter_released(page.size);
    } else {
      host_.give_back(page);
    }
    range.filled = offset;
    range.is_last_mapped = true;
  }
  device_.free_addresses(range.addresses.begin, range.addresses.size() + unit_);
}

bool OverflowBacking::take_apart_remnants() {
  const std::size_t before = ranges_.size();
  for (auto entry = ranges_.begin(); entry != ranges_.end();) {
    if (!entry->second.is_span) take_apart(entry->second);
    entry = entry->second.is_span ? std::next(entry) : ranges_.erase(entry);
  }
  return ranges_.size() < before;
}

bool OverflowBacking::release_idle(Sweep sweep, Fencer& fencer) {
  std::vector<Block*> idle;
  for (const auto& [start, range] : ranges_) {
    Block* const first = range.is_span ? heap_.spans().at(start).first : nullptr;
    if (!is_free(first) || !first->fills_span()) continue;
    const Pool& pool = arena_of(*first).pool;
    if (sweep == Sweep::kAll ? !pool.holds_idle_memory() : pool.is_released())
      idle.push_back(first);
  }
  if (!idle.empty()) fencer.wait_for_device();
  for (Block* const span : idle) {
    ranges_.at(span->address).is_span = false;
    ledger_.enter_departure(span->extent(), *span->arena);
    heap_.remove_span(span);
  }
  return take_apart_remnants();
}

void OverflowBacking::enable_peer_access(int peer) {
  if (std::ranges::count(accessors_, peer) > 0) return;
  for (const auto& [start, range] : ranges_) {
    if (range.is_span) device_.set_access(start, range.addresses.size(), peer);
  }
  accessors_.push_back(peer);
}

void OverflowBacking::release_all() {
  for (auto& [start, range] : ranges_) take_apart(range);
  host_.release_kept();
}

std::size_t OverflowBacking::bytes_on_host(const Block& block) const {
  const Range& range = std::prev(ranges_.upper_bound(block.address))->second;
  const Address seam = range.addresses.begin + range.on_card;
  return block.end() - std::clamp(seam, block.address, block.end());
}

std::size_t OverflowBacking::verify() const {
  std::size_t in_remnants = 0;
  std::size_t on_host = host_.kept();
  std::size_t in_use = 0;
  for (const auto& [start, range] : ranges_) {
    on_host += range.filled - std::min(range.filled, range.on_card);
    in_remnants += range.is_span ? 0 : range.filled;
    if (!range.is_span) continue;
    CAULK_VERIFY(range.filled == range.addresses.size() && range.is_last_mapped);
    for (const Block* each = heap_.spans().at(start).first; each != nullptr; each = each->next) {
      CAULK_VERIFY(each->has_slow_free == (each->state == BlockState::kLive));
      in_use += each->has_slow_free ? bytes_on_host(*each) : 0;
    }
  }
  CAULK_VERIFY(on_host == ledger_.host_reserved() && on_host <= host_.limit());
  CAULK_VERIFY(in_use == ledger_.overflow());
  return in_remnants + host_.kept();
}

}  // namespace caulk::core
