#include "allocator/core/backings/pages/plan.hpp"

#include <algorithm>
#include <optional>
#include <unordered_set>
#include <utility>

namespace caulk::core {
namespace {

bool is_leftover(const IdlePage& idle) { return idle.ownership == Ownership::kLeftover; }
bool is_ready(const IdlePage& idle) { return idle.readiness != Readiness::kBusy; }
bool is_ready_leftover(const IdlePage& idle) { return is_ready(idle) && is_leftover(idle); }
bool is_any(const IdlePage& /*idle*/) { return true; }

// It draws on one source after another, and each does nothing once the gaps are provided for. New
// pages are cut last, to fit what the idle ones have left.
class Planner {
 public:
  Planner(const Miss& miss, const Placement& placement, const PageCutter& cutter, IdlePages& idle)
      : miss_(miss),
        block_(placement.block),
        cutter_(cutter),
        idle_(idle),
        gaps_(placement.gaps),
        plan_{.moves = placement.returns} {
    for (const Extent& gap : gaps_) unfilled_ += gap.size();
    for (const Move& move : placement.returns) used_.insert(move.idle.page);
  }

  // This order is the policy, and docs/how-it-works.md gives its reasons.
  Plan run(const Room& room) && {
    move_in(is_ready_leftover);
    scrap_finished(is_leftover);
    room_ = room.before_reuse;
    move_in(is_ready);
    room_ = room.before_recutting;
    scrap_finished(is_any);
    room_ = room.outside_reserve;
    move_in(is_any);
    if (miss_.may_wait()) scrap_after_waiting();
    if (!could_find_more_by_waiting()) room_ = room.all;

    plan_.shortfall = lacking();
    if (plan_.shortfall == 0) cut_new_pages();
    return std::move(plan_);
  }

 private:
  using Filter = bool (*)(const IdlePage&);

  std::size_t lacking() const {
    const std::size_t makeable = round_down(room_ + scrapped_, miss_.arena.rules.page_unit);
    return unfilled_ - std::min(unfilled_, makeable);
  }

  // In the survey's order, for as long as anything is lacking.
  template <typename Visitor>
  void for_each_unused(Filter filter, Visitor visit) {
    for (const IdlePage& each : idle_.offered()) {
      if (lacking() == 0) return;
      if (filter(each) && !each.page->lies_under(block_) && !used_.contains(each.page)) visit(each);
    }
  }

  // Takes the start of the first gap that has `size` bytes left.
  std::optional<Extent> carve(std::size_t size) {
    const auto gap =
        std::ranges::find_if(gaps_, [&](const Extent& each) { return each.size() >= size; });
    if (gap == gaps_.end()) return std::nullopt;
    const Extent carved{gap->begin, gap->begin + size};
    gap->begin = carved.end;
    if (gap->size() == 0) gaps_.erase(gap);
    unfilled_ -= size;
    return carved;
  }

  void move_in(Filter filter) {
    for_each_unused(filter, [&](const IdlePage& each) {
      if (!cutter_.suits(miss_.arena.band, each.page->size)) return;
      if (const std::optional<Extent> home = carve(each.page->size)) {
        plan_.moves.push_back({home->begin, each});
        used_.insert(each.page);
      }
    });
  }

  void scrap_finished(Filter filter) {
    if (!miss_.may_unmap()) return;
    for_each_unused(filter, [&](const IdlePage& each) {
      if (idle_.is_finished(each)) scrap(each);
    });
  }

  void scrap_after_waiting() {
    for_each_unused(is_any, [&](const IdlePage& each) {
      if (!idle_.can_wait_for(each)) return;
      scrap(each);
      plan_.waits = true;
    });
  }

  // Waiting is a later remedy, and must have its turn before the reserve goes.
  bool could_find_more_by_waiting() {
    if (miss_.is_last_try()) return false;
    bool could = idle_.saw_busy_pages();
    for_each_unused(is_any, [&](const IdlePage& /*each*/) { could = true; });
    return could;
  }

  void scrap(const IdlePage& idle) {
    plan_.scrap.push_back(idle);
    used_.insert(idle.page);
    scrapped_ += idle.page->size;
  }

  void cut_new_pages() {
    const Cut cut = cutter_.cut_for(miss_.arena.band, miss_.size, unfilled_);
    for (const Extent& gap : gaps_) {
      const std::vector<Extent> pages = cut.pages_for(gap, block_.end);
      plan_.new_pages.insert(plan_.new_pages.end(), pages.begin(), pages.end());
    }
  }

  const Miss& miss_;
  const Extent block_;
  const PageCutter& cutter_;
  IdlePages& idle_;

  std::vector<Extent> gaps_;
  std::size_t unfilled_ = 0;
  std::unordered_set<const Page*> used_;
  // New pages may take `room_`, and what the scrapped pages give back.
  std::size_t room_ = 0;
  std::size_t scrapped_ = 0;
  Plan plan_;
};

}  // namespace

Plan plan_pages(const Miss& miss, const Placement& placement, const Room& room,
                const PageCutter& cutter, IdlePages& idle) {
  return Planner(miss, placement, cutter, idle).run(room);
}

}  // namespace caulk::core
