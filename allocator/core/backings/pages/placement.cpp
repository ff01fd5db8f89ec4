#include "allocator/core/backings/pages/placement.hpp"

#include <algorithm>
#include <tuple>
#include <vector>

#include "allocator/device/prices.hpp"

namespace caulk::core {
namespace {

// Costs are in microseconds of driver time.
constexpr std::size_t kMapCost = price_of(DriverCall::kMap) + price_of(DriverCall::kSetAccess);
constexpr std::size_t kUnmapCost = price_of(DriverCall::kUnmap);
// A wait for the GPU has no bound, and so no price. Ten mappings is an arbitrary stand-in, high
// enough that a place with no wait nearly always wins.
constexpr std::size_t kWaitCost = 10 * kMapCost;

// What it would take to put a page at each of some addresses.
struct Effort {
  std::size_t cost = 0;
  // Pages that would have to be new, or come off the offer.
  std::size_t draws = 0;
  // Spares that would have to be unmapped.
  std::size_t evictions = 0;

  Effort operator+(const Effort& other) const {
    return {cost + other.cost, draws + other.draws, evictions + other.evictions};
  }
  Effort operator-(const Effort& other) const {
    return {cost - other.cost, draws - other.draws, evictions - other.evictions};
  }
};

constexpr Effort kUnmapped{.cost = kMapCost, .draws = 1};

bool is_open(const Block* block) { return is_free(block) || is_vacant(block); }

class PlaceSearch {
 public:
  PlaceSearch(const PlacementQuery& query, const PageTable& table, const IdlePages& idle)
      : query_(query),
        page_(query.arena.rules.page_size),
        mappings_(table.mappings()),
        idle_(idle) {}

  std::optional<Placement> run() {
    Address searched{};
    for (const auto& [address, vacant] : query_.arena.vacant) {
      if (address < searched) continue;
      const Block* const first = is_open(vacant->prev) ? vacant->prev : vacant;
      const Block* last = vacant;
      while (is_open(last->next)) last = last->next;
      searched = last->end();
      if (searched - first->address >= query_.size)
        search({first->address, searched}, last->next != nullptr);
    }
    return best_;
  }

 private:
  // Places are compared by these in turn, and the lower wins: the pages needed beyond the supply,
  // the driver time, the pages drawn, whether the block would touch neither end of its hole and so
  // cut it in two, and the size of the hole.
  using Rank = std::tuple<std::size_t, std::size_t, std::size_t, bool, std::size_t>;

  // Tries both ends of the hole, and every page boundary between them.
  void search(const Extent& hole, bool ends_at_block) {
    origin_ = Address{round_down(raw(hole.begin), page_)};
    add_up(hole);
    consider(hole.begin, hole, false);
    if (ends_at_block) consider(hole.end - query_.size, hole, false);
    // Beyond the last mapping, one place is like the next.
    const Address last = std::min(origin_ + (totals_.size() - 1) * page_, hole.end - query_.size);
    for (Address start = origin_ + page_; start <= last; start = start + page_) {
      consider(start, hole, true);
    }
  }

  // Keeps running totals over the hole's pages, as far as any is mapped, so that the effort for
  // any place is the difference of two totals.
  void add_up(const Extent& hole) {
    totals_.assign(1, {});
    auto entry = mappings_.lower_bound(origin_);
    for (Address slot = origin_; entry != mappings_.end() && entry->first < hole.end;
         slot = slot + page_) {
      const bool is_mapped = entry->first == slot;
      totals_.push_back(totals_.back() + (is_mapped ? effort_at(slot, entry->second) : kUnmapped));
      if (is_mapped) ++entry;
    }
  }

  // An idle page that is mapped here already costs nothing, whether this is its home or a spare.
  // The spare of a page that is in use elsewhere must be unmapped first.
  Effort effort_at(Address slot, const Mapping& mapping) const {
    if (idle_.offers(*mapping.page)) return {.draws = 1};
    if (mapping.page->home == slot) return {};
    const std::size_t wait = mapping.stream->has_finished(mapping.left_at) ? 0 : kWaitCost;
    return {.cost = wait + kUnmapCost + kMapCost, .draws = 1, .evictions = 1};
  }

  Effort total_below(Address slot) const {
    const std::size_t index = (slot - origin_) / page_;
    if (index < totals_.size()) return totals_[index];
    const std::size_t beyond = index - (totals_.size() - 1);
    return totals_.back() + Effort{.cost = beyond * kMapCost, .draws = beyond};
  }

  void consider(Address start, const Extent& hole, bool stands_apart) {
    const Extent pages{Address{round_down(raw(start), page_)},
                       Address{round_up(raw(start + query_.size), page_)}};
    const Effort total = total_below(pages.end) - total_below(pages.begin);
    if (total.evictions > 0 && !query_.may_unmap) return;
    const Rank rank{total.draws - std::min(total.draws, query_.supply), total.cost, total.draws,
                    stands_apart, hole.size()};
    if (best_ && rank >= best_rank_) return;
    best_ = {pages, total.draws};
    best_rank_ = rank;
  }

  const PlacementQuery& query_;
  const std::size_t page_;
  const PageTable::Mappings& mappings_;
  const IdlePages& idle_;
  Address origin_{};
  std::vector<Effort> totals_;
  std::optional<Placement> best_;
  Rank best_rank_;
};

}  // namespace

std::optional<Placement> place(const PlacementQuery& query, const PageTable& table,
                               const IdlePages& idle) {
  return PlaceSearch(query, table, idle).run();
}

}  // namespace caulk::core
