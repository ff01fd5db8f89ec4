#include "allocator/core/pages/page_backing.hpp"

#include <algorithm>
#include <bit>

#include "allocator/core/pool.hpp"

namespace caulk::core {
namespace {

constexpr std::size_t kPagesPerCard = 1024;
constexpr std::size_t kLargestDefaultPage = 16 * kMiB;
constexpr std::size_t kSparesPerPage = 2;
// One driver is reported to run out at about half a million mappings.
constexpr std::size_t kMostSpares = 65536;

// The driver's time goes by the page, not the byte, while each run of live blocks strands part of
// one. A fixed number of pages to the card keeps both in proportion.
std::size_t large_page_for(const Parts& parts) {
  if (parts.options.page_size != 0) return parts.options.page_size;
  const std::size_t size =
      std::min(std::bit_floor(parts.budget.ceiling() / kPagesPerCard), kLargestDefaultPage);
  // Whoever limits the slack would rather spend time than memory.
  return parts.options.max_slack ? size / 2 : size;
}

}  // namespace

PageBacking::PageBacking(Parts& parts, std::size_t granularity)
    : parts_(parts),
      small_page_(std::max(granularity, 2 * kMiB)),
      large_page_(std::max(small_page_, large_page_for(parts))) {}

SplitRules PageBacking::rules_for(Band band) const {
  return {.page_size = band == Band::kLarge ? large_page_ : small_page_};
}

Block* PageBacking::grow(Arena& arena, std::size_t size) {
  return serve(arena, size,
               parts_.fences.is_capturing(arena.stream) ? Standing::kLoose : Standing::kFinished);
}

Block* PageBacking::reuse_idle(Arena& arena, std::size_t size) {
  return serve(arena, size, Standing::kBusy);
}

Block* PageBacking::serve(Arena& arena, std::size_t size, Standing worst) {
  if (size > parts_.budget.ceiling()) return nullptr;
  if (worst != Standing::kLoose) tidy();
  // Mappings take memory too, so the driver can run out after it has granted every page.
  for (bool may_retry = worst != Standing::kLoose;; may_retry = false) {
    try {
      return plan_and_move(arena, size, worst);
    } catch (const DriverError& error) {
      if (!error.is_out_of_memory()) throw;
    }
    if (!may_retry) return nullptr;
    release_idle();
  }
}

Block* PageBacking::plan_and_move(Arena& arena, std::size_t size, Standing worst) {
  const std::size_t page = arena.rules.page_size;
  const std::size_t most_drawn = round_up(size, page);
  for (std::size_t room = parts_.budget.room();;) {
    const std::size_t easy_room = std::min(room, parts_.budget.room_before_reuse(size));
    if (easy_room >= most_drawn && table_.spare_count() == 0 && table_.loose().empty()) {
      idle_.clear();
    } else {
      idle_.survey([&](std::size_t each) { return each == page; }, &arena.stream, worst);
    }

    const std::size_t supply = idle_.all().size() + room / page;
    const Placement placement =
        choose_place({arena, size, supply, worst != Standing::kLoose}, arena);
    if (placement.draws > supply) {
      if (worst != Standing::kBusy) return nullptr;
      const std::size_t lacking = (placement.draws - idle_.all().size()) * page - room;
      const std::size_t released = release(lacking, page, /*all_or_nothing=*/true);
      if (released == 0) return nullptr;
      room = std::min(room + released, parts_.budget.room());
      continue;
    }

    std::vector<Move> moves = claim_pages_in_place(placement.pages, page);
    if (find_other_pages(moves, page, easy_room / page)) return move(arena, placement.pages, moves);
    // The card had less room than it said. The pages made so far are loose, and on offer next time.
    room = 0;
  }
}

Placement PageBacking::choose_place(const PlacementQuery& query, Arena& arena) {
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

// In order: loose pages, `may_create` new ones, those that need no wait, more new ones, busy ones.
bool PageBacking::find_other_pages(std::vector<Move>& moves, std::size_t page_size,
                                   std::size_t may_create) {
  auto next = idle_.all().begin();
  const auto claim_up_to = [&](Standing worst) -> Page* {
    while (next != idle_.all().end() && next->standing <= worst) {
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

  if (fill_from([&] { return claim_up_to(Standing::kLoose); }) || fill_from(create) ||
      fill_from([&] { return claim_up_to(Standing::kFinished); })) {
    return true;
  }
  may_create = parts_.budget.room() / page_size;
  return fill_from(create) || fill_from([&] { return claim_up_to(Standing::kBusy); });
}

Block* PageBacking::move(Arena& arena, const Extent& pages, const std::vector<Move>& moves) {
  for (const Move& each : moves) table_.map(each.address, *each.page, arena.stream);
  table_.grant(pages.begin, pages.end);

  std::vector<IdlePage> taken;
  for (const IdlePage& each : idle_.all()) {
    if (idle_.offers(*each.page) || pages.contains(each.page->home)) continue;
    const bool starts_run = taken.empty() || taken.back().run != each.run;
    if (each.standing == Standing::kBusy && starts_run) {
      parts_.fences.order_after(arena.stream, each.run->arena->stream, each.run->freed_at);
    }
    taken.push_back(each);
  }

  // No driver call is left to fail, so the pages can change hands.
  idle_.evict(std::move(taken));
  parts_.heap.reserve_nodes(2 * moves.size());
  Block* block = nullptr;
  for (auto each = moves.begin(); each != moves.end();) {
    Extent filled{each->address, each->address};
    for (; each != moves.end() && each->address == filled.end; ++each) {
      table_.make_home(each->address);
      filled.end = filled.end + each->page->size;
    }
    parts_.recorder.record(Action::kMemoryObtained, filled, arena);
    block = parts_.heap.fill(arena, filled);
  }
  CAULK_CHECK(block != nullptr);
  parts_.heap.restamp(block);
  return block;
}

bool PageBacking::release_some(std::size_t size) {
  return release(round_up(size, small_page_), 0, /*all_or_nothing=*/false) > 0;
}

bool PageBacking::release_idle() {
  const std::size_t released = release(kUnlimited, 0, /*all_or_nothing=*/false);
  table_.trim_spares(0);
  addresses_.free_unused(table_);
  return released > 0;
}

// Releases idle pages of any size but `kept_size` until `bytes` are gone, and returns how many
// went.
std::size_t PageBacking::release(std::size_t bytes, std::size_t kept_size, bool all_or_nothing) {
  idle_.survey([&](std::size_t each) { return each != kept_size; }, nullptr, Standing::kBusy);
  std::vector<IdlePage> chosen(idle_.all().begin(), idle_.all().end());
  std::stable_partition(chosen.begin(), chosen.end(), [&](const IdlePage& each) {
    return each.standing != Standing::kBusy && table_.are_spares_finished(*each.page);
  });
  std::size_t found = 0;
  std::size_t count = 0;
  while (count < chosen.size() && found < bytes) found += chosen[count++].page->size;
  if (all_or_nothing && found < bytes) return 0;
  chosen.resize(count);

  for (const IdlePage& each : chosen) {
    if (each.run != nullptr) parts_.fences.wait(each.run->arena->stream, each.run->freed_at);
  }
  idle_.evict(chosen);
  std::size_t released = 0;
  for (const IdlePage& each : chosen) {
    const std::size_t size = each.page->size;
    if (table_.release(*each.page)) released += size;
  }
  return released;
}

void PageBacking::tidy() {
  table_.trim_spares(std::min(kSparesPerPage * table_.page_count(), kMostSpares));
  addresses_.free_unused(table_);
}

void PageBacking::release_all() {
  table_.release_all();
  addresses_.free_all();
}

std::size_t PageBacking::verify() const {
  std::size_t homes = 0;
  for (const auto& [start, first] : parts_.heap.spans()) {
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
