#include "allocator/core/backings/pages/page_backing.hpp"

#include <algorithm>
#include <bit>

namespace caulk::core {

// The driver's time goes by the page, not the byte, while each run of live blocks strands part of
// one. A fixed number of pages to the card keeps both in proportion.
PageSizes page_sizes_for(const Options& options, const Budget& budget, std::size_t granularity) {
  constexpr std::size_t kPagesPerCard = 1024;
  constexpr std::size_t kLargestDefaultPage = 16 * kMiB;
  std::size_t large = options.page_size;
  if (large == 0) {
    large = std::min(std::bit_floor(budget.ceiling() / kPagesPerCard), kLargestDefaultPage);
    // Whoever limits the slack would rather spend time than memory.
    if (options.max_slack) large /= 2;
  }
  // A small page holds at least two blocks of its band.
  const std::size_t small = std::max(granularity, 2 * kLargestSmall);
  return {small, std::max(small, large)};
}

PageBacking::PageBacking(Device& device, Heap& heap, Ledger& ledger, const Budget& budget,
                         Fences& fences, StreamTable& streams, PageSizes sizes)
    : heap_(heap),
      ledger_(ledger),
      budget_(budget),
      fences_(fences),
      streams_(streams),
      sizes_(sizes),
      table_(device, ledger, fences),
      addresses_(device, heap, budget.ceiling()) {}

SplitRules PageBacking::rules_for(Band band) const {
  return {.page_size = band == Band::kLarge ? sizes_.large : sizes_.small};
}

// During a capture no page may leave an arena, so only loose ones can be taken.
Block* PageBacking::grow(PoolArena& arena, std::size_t size) {
  return serve(arena, size,
               fences_.is_capturing(arena.stream) ? Readiness::kLoose : Readiness::kFinished);
}

Block* PageBacking::reuse_idle(PoolArena& arena, std::size_t size) {
  return serve(arena, size, Readiness::kBusy);
}

// `worst` is the least ready page that the request may take.
Block* PageBacking::serve(PoolArena& arena, std::size_t size, Readiness worst) {
  if (size > budget_.ceiling()) return nullptr;
  if (worst != Readiness::kLoose) trim_mappings();
  // Mappings take memory too, so the driver can run out after it has granted every page.
  for (bool may_retry = worst != Readiness::kLoose;; may_retry = false) {
    try {
      return plan_and_move(arena, size, worst);
    } catch (const DriverError& error) {
      if (!error.is_out_of_memory()) throw;
    }
    if (!may_retry) return nullptr;
    release_idle();
  }
}

// Each round surveys the idle pages, chooses a place, and finds a page for every address there that
// lacks one. A round can fall short in two ways, and each changes something for the next: pages of
// the other size are released to make room, or the card turns out fuller than it said.
Block* PageBacking::plan_and_move(PoolArena& arena, std::size_t size, Readiness worst) {
  const std::size_t page = arena.rules.page_size;
  const std::size_t most_drawn = round_up(size, page);
  for (std::size_t room = budget_.room();;) {
    // The room that may be used while idle pages are still on offer. The rest comes after them.
    const std::size_t easy_room = std::min(room, budget_.room_before_reuse(size));
    if (easy_room >= most_drawn && table_.spare_count() == 0 && table_.loose().empty()) {
      // New pages will do, and no idle one could be had for less, so a survey would be wasted.
      idle_.clear();
    } else {
      idle_.survey([&](std::size_t each) { return each == page; }, &arena.stream, worst);
    }

    const std::size_t supply = idle_.all().size() + room / page;
    const Placement placement =
        choose_place({arena, size, supply, worst != Readiness::kLoose}, arena);
    if (placement.draws > supply) {
      // Only the last resort goes on to release idle pages of the other size, and then only if
      // they cover all that is lacking.
      if (worst != Readiness::kBusy) return nullptr;
      const std::size_t lacking = (placement.draws - idle_.all().size()) * page - room;
      const std::size_t released = release(lacking, page, /*all_or_nothing=*/true);
      if (released == 0) return nullptr;
      room = std::min(room + released, budget_.room());
      continue;
    }

    std::vector<Move> moves = claim_pages_in_place(placement.pages, page);
    if (find_other_pages(moves, page, easy_room / page)) return move(arena, placement.pages, moves);
    // The card had less room than it said. The pages made so far are loose, and on offer next time.
    room = 0;
  }
}

Placement PageBacking::choose_place(const PlacementQuery& query, PoolArena& arena) {
  for (;;) {
    if (const std::optional<Placement> placement = place(query, table_, idle_)) return *placement;
    addresses_.add_span(arena, query.size);
  }
}

// Pages at home in the placement stay. A spare whose page is idle gets it back for nothing.
std::vector<PageBacking::Move> PageBacking::claim_pages_in_place(const Extent& pages,
                                                                 std::size_t page_size) {
  std::vector<Move> moves;
  for (Address slot = pages.begin; slot < pages.end; slot = slot + page_size) {
    const auto mapping = table_.mappings().find(slot);
    Page* const page = mapping == table_.mappings().end() ? nullptr : mapping->second.page;
    if (page != nullptr && page->home == slot) {
      idle_.claim(*page);
    } else {
      moves.push_back({slot, page});
    }
  }
  for (Move& move : moves) {
    if (move.page != nullptr && !idle_.claim(*move.page)) move.page = nullptr;
  }
  return moves;
}

// Gives a page to each move that has none, and is false if it cannot. It takes the loose pages
// first, then up to `may_create` new ones, then idle ones that need no wait, then as many new ones
// as the budget allows, and last those that a busy stream may still be using.
bool PageBacking::find_other_pages(std::vector<Move>& moves, std::size_t page_size,
                                   std::size_t may_create) {
  auto next = idle_.all().begin();
  const auto claim_up_to = [&](Readiness worst) -> Page* {
    while (next != idle_.all().end() && next->readiness <= worst) {
      if (Page* const page = (next++)->page; idle_.claim(*page)) return page;
    }
    return nullptr;
  };
  const auto fill_from = [&](auto source) {
    return std::ranges::all_of(moves, [&](Move& move) {
      if (move.page == nullptr) move.page = source();
      return move.page != nullptr;
    });
  };
  const auto create = [&]() -> Page* {
    if (may_create == 0) return nullptr;
    --may_create;
    return table_.create(page_size);
  };

  if (fill_from([&] { return claim_up_to(Readiness::kLoose); }) || fill_from(create) ||
      fill_from([&] { return claim_up_to(Readiness::kFinished); })) {
    return true;
  }
  may_create = budget_.room() / page_size;
  return fill_from(create) || fill_from([&] { return claim_up_to(Readiness::kBusy); });
}

// Every driver call comes first: the mappings, the access, and the waits for busy streams. If one
// fails, each page is still in its old home, and has merely gained a spare.
Block* PageBacking::move(PoolArena& arena, const Extent& pages, const std::vector<Move>& moves) {
  for (const Move& each : moves) table_.map(each.address, *each.page, arena.stream);
  table_.grant(pages.begin, pages.end);

  // The pages that were claimed from outside the placement must leave their present homes.
  std::vector<IdlePage> taken;
  for (const IdlePage& each : idle_.all()) {
    if (idle_.offers(*each.page) || pages.contains(each.page->home)) continue;
    const bool starts_run = taken.empty() || taken.back().run != each.run;
    if (each.readiness == Readiness::kBusy && starts_run) {
      fences_.order_after(arena.stream, arena_of(*each.run).stream, each.run->freed_at);
    }
    taken.push_back(each);
  }

  // No driver call is left to fail, so the pages can change hands.
  idle_.evict(std::move(taken));
  Block* block = nullptr;
  for (auto each = moves.begin(); each != moves.end();) {
    Extent filled{each->address, each->address};
    for (; each != moves.end() && each->address == filled.end; ++each) {
      table_.make_home(each->address);
      filled.end = filled.end + each->page->size;
    }
    ledger_.enter_arrival(filled, arena);
    block = heap_.fill(arena, filled);
  }
  CAULK_CHECK(block != nullptr);
  heap_.restamp(block);
  return block;
}

bool PageBacking::drain_pools() {
  std::vector<Pool*> draining;
  for (Arena* const arena : heap_.arenas()) {
    Pool& pool = with_owners(*arena).pool;
    if (&pool.backing == this && pool.state == PoolState::kDraining) draining.push_back(&pool);
  }
  if (draining.empty()) return false;
  streams_.synchronize_device();
  for (Pool* const pool : draining) pool->state = PoolState::kReleased;
  return true;
}

bool PageBacking::release_some(std::size_t size) {
  return release(round_up(size, sizes_.small), 0, /*all_or_nothing=*/false) > 0;
}

bool PageBacking::release_idle() {
  const std::size_t released = release(kUnlimited, 0, /*all_or_nothing=*/false);
  table_.trim_spares(0);
  addresses_.free_unused(table_);
  return released > 0;
}

// Releases idle pages of any size but `kept_size` until `bytes` are gone, and returns the bytes
// that went. Pages that nobody has to wait for go first.
std::size_t PageBacking::release(std::size_t bytes, std::size_t kept_size, bool all_or_nothing) {
  idle_.survey([&](std::size_t each) { return each != kept_size; }, nullptr, Readiness::kBusy);
  std::vector<IdlePage> chosen(idle_.all().begin(), idle_.all().end());
  std::stable_partition(chosen.begin(), chosen.end(), [&](const IdlePage& each) {
    return each.readiness != Readiness::kBusy && table_.are_spares_finished(*each.page);
  });
  std::size_t found = 0;
  std::size_t count = 0;
  while (count < chosen.size() && found < bytes) found += chosen[count++].page->size;
  if (all_or_nothing && found < bytes) return 0;
  chosen.resize(count);

  for (const IdlePage& each : chosen) {
    if (each.run != nullptr) fences_.wait(arena_of(*each.run).stream, each.run->freed_at);
  }
  idle_.evict(chosen);
  std::size_t released = 0;
  for (const IdlePage& each : chosen) {
    const std::size_t size = each.page->size;
    if (table_.release(*each.page)) released += size;
  }
  return released;
}

void PageBacking::trim_mappings() {
  // This lets a page go back and forth among three places with no driver call.
  constexpr std::size_t kSparesPerPage = 2;
  // One driver is reported to run out at about half a million mappings.
  constexpr std::size_t kMostSpares = 65536;
  table_.trim_spares(std::min(kSparesPerPage * table_.page_count(), kMostSpares));
  addresses_.free_unused(table_);
}

void PageBacking::release_all() {
  table_.release_all();
  addresses_.free_all();
}

std::size_t PageBacking::verify() const {
  std::size_t homes = 0;
  for (const auto& [start, span] : heap_.spans()) {
    const Block* const first = span.first;
    const std::size_t page_size = first->arena->rules.page_size;
    if (page_size == 0) continue;
    for (const Block* block = first; block != nullptr; block = block->next) {
      if (block->state == BlockState::kVacant) {
        CAULK_VERIFY(raw(block->address) % page_size == 0 && block->size % page_size == 0);
        continue;
      }
      Address slot{round_up(raw(block->address), page_size)};
      for (auto mapping = table_.mappings().lower_bound(slot); slot < block->end();
           slot = slot + page_size, ++mapping, ++homes) {
        CAULK_VERIFY(mapping != table_.mappings().end() && mapping->first == slot);
        CAULK_VERIFY(mapping->second.page->home == slot && mapping->second.page->size == page_size);
      }
    }
  }
  CAULK_VERIFY(homes + table_.loose().size() == table_.page_count());
  return table_.verify();
}

}  // namespace caulk::core
