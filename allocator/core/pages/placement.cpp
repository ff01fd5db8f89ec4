#include "allocator/core/pages/placement.hpp"

#include <algorithm>
#include <tuple>
#include <vector>

namespace caulk::core {
namespace {

// Roughly in microseconds of driver time, but for the host's wait, which has no bound.
constexpr std::size_t kMapCost = 40;
constexpr std::size_t kUnmapCost = 34;
constexpr std::size_t kWaitCost = 400;

struct Tally {
  std::size_t cost = 0;
  std::size_t draws = 0;
  // Spares that would have to be unmapped.
  std::size_t evictions = 0;

  Tally operator+(const Tally& other) const {
    return {cost + other.cost, draws + other.draws, evictions + other.evictions};
  }
  Tally operator-(const Tally& other) const {
    return {cost - other.cost, draws - other.draws, evictions - other.evictions};
  }
};

constexpr Tally kUnmapped{.cost = kMapCost, .draws = 1};

bool is_open(const Block* block) { return is_free(block) || is_vacant(block); }

class Search {
 public:
  Search(const PlacementQuery& query, const PageTable& table, const IdlePages& idle)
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
  // The lower the better: overdraft, cost, pages drawn, standing apart, the size of the hole.
  using Rank = std::tuple<std::size_t, std::size_t, std::size_t, bool, std::size_t>;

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

  // Running totals over the hole's pages, as far as any is mapped.
  void add_up(const Extent& hole) {
    totals_.assign(1, {});
    auto entry = mappings_.lower_bound(origin_);
    for (Address slot = origin_; entry != mappings_.end() && entry->first < hole.end;
         slot = slot + page_) {
      const bool is_mapped = entry->first == slot;
      totals_.push_back(totals_.back() + (is_mapped ? tally(slot, entry->second) : kUnmapped));
      if (is_mapped) ++entry;
    }
  }

  Tally tally(Address slot, const Mapping& mapping) const {
    if (idle_.offers(*mapping.page)) return {.draws = 1};
    if (mapping.page->home == slot) return {};
    const std::size_t wait = mapping.stream->has_finished(mapping.left_at) ? 0 : kWaitCost;
    return {.cost = wait + kUnmapCost + kMapCost, .draws = 1, .evictions = 1};
  }

  Tally total_below(Address slot) const {
    const std::size_t index = (slot - origin_) / page_;
    if (index < totals_.size()) return totals_[index];
    const std::size_t beyond = index - (totals_.size() - 1);
    return totals_.back() + Tally{.cost = beyond * kMapCost, .draws = beyond};
  }

  void consider(Address start, const Extent& hole, bool stands_apart) {
    const Extent pages{Address{round_down(raw(start), page_)},
                       Address{round_up(raw(start + query_.size), page_)}};
    const Tally total = total_below(pages.end) - total_below(pages.begin);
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
  std::vector<Tally> totals_;
  std::optional<Placement> best_;
  Rank best_rank_;
};

}  // namespace

std::optional<Placement> place(const PlacementQuery& query, const PageTable& table,
                               const IdlePages& idle) {
  return Search(query, table, idle).run();
}

}  // namespace caulk::core
