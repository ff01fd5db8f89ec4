#include "allocator/core/backings/pages/placement.hpp"

#include <algorithm>
#include <unordered_set>
#include <utility>

#include "allocator/device/prices.hpp"

namespace caulk::core {
namespace {

// Costs are in microseconds of driver time.
constexpr std::size_t kMapCost = price_of(DriverCall::kMap) + price_of(DriverCall::kSetAccess);
constexpr std::size_t kUnmapCost = price_of(DriverCall::kUnmap);
// A wait for the GPU has no bound, and so no price. Ten mappings is an arbitrary stand-in, high
// enough that a place with no wait nearly always wins.
constexpr std::size_t kWaitCost = 10 * kMapCost;
// The pages for a gap are chosen later, so its cost is reckoned in a size usual on a full card.
constexpr std::size_t kUsualPage = 8 * kMiB;
// A place that ends inside a large page may strand the rest of it, so memory has a price too: a MiB
// is worth five mappings. Less lets a job lose 0.5% of its card to such ends, and more only adds
// driver time.
constexpr std::size_t kCostOfMiB = 5 * kMapCost;
// How many places of each kind are tried. Trying hundreds saves no driver time.
constexpr std::size_t kTries = 8;

bool is_open(const Block* block) { return is_free(block) || is_vacant(block); }

class PlaceSearch {
 public:
  PlaceSearch(const Miss& miss, Aim aim, const PageTable& table, IdlePages& idle)
      : miss_(miss), aim_(aim), arena_(miss.arena), table_(table), idle_(idle) {}

  std::optional<Placement> run() {
    if (arena_.vacant.empty()) return std::nullopt;
    if (aim_ == Aim::kThriftiest) {
      for (const auto& [address, vacant] : arena_.vacant) try_around(*vacant);
    } else {
      try_largest_free_blocks();
      try_vacant_blocks_of_like_size();
      try_spares_of_idle_pages();
    }
    try_unmapped_addresses();
    return std::move(best_);
  }

 private:
  // The largest free blocks leave the least to fill.
  void try_largest_free_blocks() {
    for (const Block* block : arena_.open_ended.largest(kTries)) try_at(block->address, *block);
    for (const Block* block : arena_.enclosed.largest(kTries)) {
      if (is_vacant(block->prev)) try_ending_with(*block);
    }
  }

  // A close fit leaves the larger holes whole. A smaller one may do, with the free blocks beside
  // it.
  void try_vacant_blocks_of_like_size() {
    const auto& by_size = arena_.vacant_by_size;
    const auto first_to_fit = by_size.lower_bound({miss_.size, Address{}});
    auto entry = first_to_fit;
    for (std::size_t i = 0; i < kTries && entry != by_size.begin(); ++i) {
      try_around(*(--entry)->second);
    }
    entry = first_to_fit;
    for (std::size_t i = 0; i < kTries && entry != by_size.end(); ++i, ++entry) {
      try_around(*entry->second);
    }
  }

  // In a loop, the spares are where the same pages served the same request a step ago.
  void try_spares_of_idle_pages() {
    std::vector<Extent> spares;
    for (const IdlePage& idle : idle_.offered()) {
      for (const Address address : idle.page->addresses) {
        if (arena_.vacant_block_at(address) != nullptr)
          spares.push_back({address, address + idle.page->size});
      }
    }
    std::ranges::sort(spares, {}, &Extent::begin);
    std::vector<Extent> stretches;
    for (const Extent& spare : spares) {
      if (stretches.empty() || stretches.back().end != spare.begin) stretches.push_back(spare);
      stretches.back().end = spare.end;
    }
    std::ranges::stable_sort(stretches, std::greater(), &Extent::size);
    stretches.resize(std::min(stretches.size(), kTries));
    for (const Extent& stretch : stretches) {
      const Block& vacant = *arena_.vacant_block_at(stretch.begin);
      try_at(stretch.begin, vacant);
      if (is_free(vacant.prev)) try_at(vacant.prev->address, *vacant.prev);
    }
  }

  // Here nothing has to be unmapped, or waited for.
  void try_unmapped_addresses() {
    const Block& largest = *arena_.vacant_by_size.rbegin()->second;
    const auto above = table_.mappings().lower_bound(largest.end());
    const Address start = above == table_.mappings().begin()
                              ? largest.address
                              : std::max(largest.address, extent_of(*std::prev(above)).end);
    if (start < largest.end()) try_at(start, largest);
  }

  void try_around(const Block& vacant) {
    const Block& first = is_free(vacant.prev) ? *vacant.prev : vacant;
    try_at(first.address, first);
    try_ending_with(is_free(vacant.next) ? *vacant.next : vacant);
  }

  // Only a live neighbour is worth keeping close to.
  void try_ending_with(const Block& last) {
    if (last.next == nullptr || is_open(last.next)) return;
    for (const Block* first = &last; is_open(first); first = first->prev) {
      if (last.end() - first->address >= miss_.size) return try_at(last.end() - miss_.size, *first);
    }
  }

  // Works out the place that begins at `start`, in the block `first`, and keeps it if it is the
  // best.
  void try_at(Address start, const Block& first) {
    const Address end = start + miss_.size;
    const Block* last = &first;
    while (last->end() < end && is_open(last->next)) last = last->next;
    if (last->end() < end || !tried_.insert(start).second) return;

    Placement place{.block = {start, end}};
    returning_.clear();
    for (const Block* block = &first; block != last->next; block = block->next) {
      const Extent part{std::max(start, block->address), std::min(end, block->end())};
      if (is_free(block)) {
        place.bytes_used += idle_bytes_touched(*block, part);
      } else if (!add_vacant_part(part, place)) {
        return;
      }
    }
    if (aim_ == Aim::kThriftiest && place.bytes_used > miss_.in_whole_units()) return;
    if (!best_ || rank_of(place) < rank_of(*best_)) best_ = std::move(place);
  }

  std::pair<std::size_t, std::size_t> rank_of(const Placement& place) const {
    if (aim_ == Aim::kThriftiest) return {place.bytes_used, place.cost};
    return {place.cost + kCostOfMiB * place.bytes_used / kMiB, place.bytes_used};
  }

  static std::size_t idle_bytes_touched(const Block& free, const Extent& part) {
    const Extent idle = free.whole_pages();
    const Address begin = std::max(idle.begin, free.pages->page_at(part.begin).begin);
    const Address end = std::min(idle.end, free.pages->page_at(part.end - 1).end);
    return begin < end ? end - begin : 0;
  }

  // False if a spare is in the way, and may not be unmapped.
  bool add_vacant_part(const Extent& part, Placement& place) {
    const Extent units{Address{round_down(raw(part.begin), unit())},
                       Address{round_up(raw(part.end), unit())}};
    Address filled = units.begin;
    for (auto entry = table_.first_mapping_from(units.begin);
         entry != table_.mappings().end() && entry->first < units.end; ++entry) {
      const Extent spare = extent_of(*entry);
      if (const std::optional<IdlePage> idle = page_to_return(*entry, units, place)) {
        add_gap({filled, std::max(filled, spare.begin)}, place);
        place.returns.push_back({spare.begin, *idle});
        place.bytes_used += spare.size();
        filled = spare.end;
        continue;
      }
      if (!miss_.may_unmap() || !(is_over(entry->second) || miss_.may_wait_for_own_stream()))
        return false;
      place.cost += kUnmapCost + (is_over(entry->second) ? 0 : kWaitCost);
    }
    add_gap({filled, std::max(filled, units.end)}, place);
    return true;
  }

  // The page of a spare, if it is idle, and not needed elsewhere in this place.
  std::optional<IdlePage> page_to_return(const PageTable::Mappings::value_type& spare,
                                         const Extent& units, const Placement& place) {
    Page& page = *spare.second.page;
    const bool sticks_out = spare.first < units.begin || extent_of(spare).end > units.end;
    if (sticks_out && aim_ == Aim::kThriftiest) return std::nullopt;
    if (page.lies_under(place.block)) return std::nullopt;
    const std::optional<IdlePage> idle = idle_.look_up(page);
    return idle && returning_.insert(&page).second ? idle : std::nullopt;
  }

  static void add_gap(const Extent& gap, Placement& place) {
    if (gap.size() == 0) return;
    place.gaps.push_back(gap);
    place.bytes_used += gap.size();
    place.cost += kMapCost + kMapCost * gap.size() / kUsualPage;
  }

  bool is_over(const Mapping& spare) const {
    return miss_.fencer->is_known_finished(*spare.stream, spare.left_at);
  }

  std::size_t unit() const { return arena_.rules.page_unit; }

  const Miss& miss_;
  const Aim aim_;
  const Arena& arena_;
  const PageTable& table_;
  IdlePages& idle_;
  // Not Abseil's sets, which cannot be destroyed once they have failed to grow.
  std::unordered_set<Address> tried_;
  std::unordered_set<const Page*> returning_;
  std::optional<Placement> best_;
};

}  // namespace

std::optional<Placement> place(const Miss& miss, Aim aim, const PageTable& table, IdlePages& idle) {
  return PlaceSearch(miss, aim, table, idle).run();
}

Placement place_in(const Block& span, const Miss& miss) {
  return {.block = {span.address, span.address + miss.size},
          .gaps = {{span.address, span.address + miss.in_whole_units()}}};
}

}  // namespace caulk::core
