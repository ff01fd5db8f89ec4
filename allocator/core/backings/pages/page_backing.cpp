#include "allocator/core/backings/pages/page_backing.hpp"

#include <algorithm>
#include <utility>

namespace caulk::core {

PageBacking::PageBacking(Device& device, Heap& heap, Ledger& ledger, Budget& budget,
                         const PageCutter& cutter)
    : heap_(heap),
      ledger_(ledger),
      budget_(budget),
      cutter_(cutter),
      table_(device, ledger),
      addresses_(device, heap, budget.ceiling()) {}

SplitRules PageBacking::rules_for(Band band) const { return {.page_unit = cutter_.unit(band)}; }

// During a capture no page may leave an arena, so only loose ones can be taken.
Block* PageBacking::grow(PoolArena& arena, std::size_t size, Fencer* fencer) {
  return serve({arena, size, fencer, fencer != nullptr ? Readiness::kFinished : Readiness::kLoose});
}

Block* PageBacking::reuse_idle(PoolArena& arena, std::size_t size, Fencer& fencer) {
  return serve({arena, size, &fencer, Readiness::kBusy});
}

Block* PageBacking::serve(const Miss& miss) {
  if (miss.size > budget_.ceiling()) return nullptr;
  if (miss.may_unmap()) trim_mappings(*miss.fencer);
  // Mappings take memory too, so the driver can run out after it has granted every page.
  for (bool may_retry = miss.may_unmap();; may_retry = false) {
    try {
      return plan_and_carry_out(miss);
    } catch (const DriverError& error) {
      if (!error.is_out_of_memory()) throw;
    }
    if (!may_retry) return nullptr;
    release_idle(Sweep::kAll, *miss.fencer);
  }
}

// The room is only the driver's word, and perhaps an old one. Each round but the last learns
// something about it: by asking again, by a trial, or from a page that the card refused.
Block* PageBacking::plan_and_carry_out(const Miss& miss) {
  Room room = budget_.estimate_room(miss.size);
  // What no plan could serve is refused before any idle page or hole is looked at.
  const std::size_t least_new = least_new_memory(miss);
  if (least_new > room.all && !room.is_fresh) room = budget_.ask_room(miss.size);
  if (least_new > room.all && !(miss.is_last_try() && has_hidden_room(least_new))) return nullptr;

  bool may_try_card = miss.is_last_try();
  for (bool was_refused = false;;) {
    Plan plan = make_plan(miss, room);
    if ((plan.shortfall > 0 || plan.waits) && !room.is_fresh) {
      room = budget_.ask_room(miss.size);
    } else if (plan.shortfall > 0) {
      room.all = round_up(room.all + plan.shortfall, cutter_.unit(Band::kSmall));
      if (!std::exchange(may_try_card, false) || !has_hidden_room(room.all)) return nullptr;
    } else if (Block* const block = carry_out(std::move(plan), miss)) {
      return block;
    } else {
      // The pages made so far are loose, and on offer next time.
      room = std::exchange(was_refused, true) ? Room{} : budget_.ask_room(miss.size);
    }
  }
}

// If it could have all the memory that is neither live nor stranded, and at each of its two ends
// what is stranded there.
std::size_t PageBacking::least_new_memory(const Miss& miss) const {
  const std::size_t not_live = ledger_.reserved() + ledger_.host_reserved() - ledger_.live().bytes;
  const std::size_t at_ends = std::min(heap_.stranded(), 2 * cutter_.largest_page(miss.arena.band));
  return miss.size - std::min(miss.size, not_live - heap_.stranded() + at_ends);
}

Plan PageBacking::make_plan(const Miss& miss, const Room& room) {
  // A block that starts inside a unit touches one more.
  const std::size_t most_new = miss.in_whole_units() + miss.arena.rules.page_unit;
  idle_.survey({.fencer = miss.fencer,
                .taker = &miss.arena.stream,
                .least_ready = miss.least_ready,
                // The block may be placed over half of what is found.
                .bytes = 2 * most_new,
                .wants_leftovers_only = room.before_reuse >= most_new});
  const auto plan_for = [&](Aim aim) {
    std::optional<Placement> placement = place(miss, aim, table_, idle_);
    if (!placement) placement = place_in(addresses_.add_span(miss.arena, miss.size), miss);
    return plan_pages(miss, *placement, room, cutter_, idle_);
  };
  Plan plan = plan_for(Aim::kCheapest);
  if (plan.shortfall > 0 && miss.is_last_try()) plan = plan_for(Aim::kThriftiest);
  return plan;
}

// An integrated GPU counts the file cache as used, though it gives it up on demand. So before a
// refusal, one page of the whole amount is tried. A card that is really full loses nothing by it.
bool PageBacking::has_hidden_room(std::size_t bytes) {
  if (bytes > budget_.most_room()) return false;
  Page* const trial =
      table_.create(round_up(bytes + budget_.headroom(), cutter_.unit(Band::kSmall)));
  if (trial != nullptr) table_.release(*trial);
  return trial != nullptr;
}

// Null if the card refuses a page.
Block* PageBacking::carry_out(Plan plan, const Miss& miss) {
  if (!plan.scrap.empty()) release_pages(plan.scrap, *miss.fencer);
  for (const Extent& extent : plan.new_pages) {
    Page* const page = table_.create(extent.size());
    if (page == nullptr) return nullptr;
    plan.moves.push_back({extent.begin, {.page = page}});
  }
  return move(std::move(plan.moves), miss);
}

// Every driver call comes first: the mappings, the access, and the waits for busy streams. If one
// fails, each page is still in its old home, and has merely gained a spare.
Block* PageBacking::move(std::vector<Move> moves, const Miss& miss) {
  CAULK_CHECK(!moves.empty());
  PoolArena& arena = miss.arena;
  std::ranges::sort(moves, {}, &Move::address);
  std::vector<IdlePage> pages;
  std::vector<Extent> homes;
  for (const auto& [address, idle] : moves) {
    if (miss.may_unmap()) table_.make_way(address, *idle.page, *miss.fencer);
    table_.map(address, *idle.page, arena.stream);
    const bool is_ordered = !pages.empty() && pages.back().stream == idle.stream &&
                            pages.back().freed_at >= idle.freed_at;
    if (idle.readiness == Readiness::kBusy && !is_ordered) {
      miss.fencer->order_after(arena.stream, *idle.stream, idle.freed_at);
    }
    pages.push_back(idle);
    homes.push_back({address, address + idle.page->size});
  }
  table_.grant(homes.front().begin, homes.back().end);

  // No driver call is left to fail, so the pages can change hands.
  idle_.evict(std::move(pages));
  Block* block = nullptr;
  for (auto first = homes.begin(), next = first; first != homes.end(); first = next) {
    Extent filled{first->begin, first->begin};
    for (; next != homes.end() && next->begin == filled.end; ++next) {
      table_.make_home(next->begin);
      filled.end = next->end;
    }
    ledger_.enter_arrival(filled, arena);
    block = heap_.fill(arena, {first, next});
  }
  heap_.restamp(block);
  return block;
}

void PageBacking::note_new_state(const PoolArena& arena) {
  for (Block* const block : arena.roomy_free_blocks()) heap_.note_change(block);
  if (arena.pool.state == PoolState::kDraining) may_have_draining_pools_ = true;
  if (arena.pool.state != PoolState::kReleased) return;
  for (const auto& [address, vacant] : arena.vacant) table_.abandon_spares(vacant->extent());
}

bool PageBacking::drain_pools(Fencer& fencer) {
  if (!may_have_draining_pools_) return false;
  std::vector<Pool*> draining;
  for (const auto& [start, span] : heap_.spans()) {
    const PoolArena& arena = arena_of(*span.first);
    if (&arena.backing != this || arena.pool.state != PoolState::kDraining) continue;
    draining.push_back(&arena.pool);
  }
  if (!draining.empty()) fencer.wait_for_device();
  for (Pool* const pool : draining) pool->change_state(PoolState::kReleased);
  may_have_draining_pools_ = false;
  return !draining.empty();
}

bool PageBacking::release_some(std::size_t size, Fencer& fencer) {
  return release({.fencer = &fencer, .bytes = size});
}

bool PageBacking::release_idle(Sweep sweep, Fencer& fencer) {
  const bool is_whole_cache = sweep == Sweep::kAll;
  if (is_whole_cache) cutter_.note_peak();
  const bool has_released = release({.fencer = &fencer, .wants_leftovers_only = !is_whole_cache});
  table_.trim_spares(is_whole_cache ? 0 : kUnlimited, kUnlimited, fencer);
  addresses_.free_unused(table_);
  return has_released;
}

// It waits for the whole device, as cudaFree does. Programs rely on that without knowing it: a
// side stream may still be reading a block that nobody recorded it for.
bool PageBacking::release(const Survey& survey) {
  if (!idle_.has_any(survey.wants_leftovers_only)) return false;
  survey.fencer->wait_for_device();
  idle_.survey(survey);
  std::vector<IdlePage> chosen;
  std::size_t found = 0;
  for (const IdlePage& each : idle_.offered()) {
    if (found >= survey.bytes) break;
    found += chosen.emplace_back(each).page->size;
  }
  release_pages(chosen, *survey.fencer);
  return true;
}

void PageBacking::release_pages(const std::vector<IdlePage>& pages, Fencer& fencer) {
  for (const IdlePage& each : pages) {
    if (each.stream != nullptr) fencer.wait(*each.stream, each.freed_at);
  }
  idle_.evict(pages);
  for (const IdlePage& each : pages) {
    table_.unmap_spares_of(*each.page, fencer);
    table_.release(*each.page);
  }
}

void PageBacking::trim_mappings(Fencer& fencer) {
  // This lets a page go back and forth among three places with no driver call.
  constexpr std::size_t kSparesPerPage = 2;
  // One driver is reported to run out at about half a million mappings.
  constexpr std::size_t kMostSpares = 65536;
  // Spares are unmapped about in the order of their work, so after a few that are still in use,
  // the rest are likely to be too.
  constexpr std::size_t kPatience = 2;
  table_.trim_spares(std::min(kSparesPerPage * table_.page_count(), kMostSpares), kPatience,
                     fencer);
  addresses_.free_unused(table_);
}

void PageBacking::release_all() {
  table_.release_all();
  addresses_.free_all();
}

std::size_t PageBacking::verify() const {
  std::size_t homes = 0;
  // The blocks that are not vacant are tiled by pages at home, as their span's map has them.
  heap_.for_each_block([&](const Block& block) {
    const Arena& arena = *block.arena;
    if (!arena.rules.has_pages() || is_vacant(&block)) return;
    for (Address at = block.address + block.head; at < block.end(); ++homes) {
      const auto mapping = table_.mappings().find(at);
      CAULK_VERIFY(mapping != table_.mappings().end() && mapping->second.page->home == at);
      const Extent page = extent_of(*mapping);
      CAULK_VERIFY(cutter_.suits(arena.band, page.size()) && raw(at) % arena.rules.page_unit == 0);
      CAULK_VERIFY(block.pages->page_at(at).end == page.end);
      at = page.end;
    }
  });
  idle_.verify();
  CAULK_VERIFY(homes + table_.loose().size() == table_.page_count());
  return table_.verify();
}

}  // namespace caulk::core
