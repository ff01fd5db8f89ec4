#include "allocator/core/backings/pages/idle_pages.hpp"

#include <algorithm>
#include <tuple>

namespace caulk::core {

void IdlePages::clear() {
  ++survey_;
  pages_.clear();
}

void IdlePages::survey(absl::FunctionRef<bool(std::size_t)> is_wanted, const StreamState* taker,
                       Readiness worst) {
  clear();
  for (const PageHandle handle : table_.loose()) {
    if (Page& page = table_.page(handle); is_wanted(page.size)) offer({.page = &page});
  }

  // The free index already holds the idle runs: they are the free blocks of a page or more.
  std::vector<IdlePage> runs;
  for (Arena* const each : heap_.arenas()) {
    const PoolArena& arena = with_owners(*each);
    if (arena.rules.has_pages() && is_wanted(arena.rules.page_size) &&
        arena.pool.gives_up_pages()) {
      add_runs(arena, taker, runs);
    }
  }
  std::erase_if(runs, [&](const IdlePage& each) { return each.readiness > worst; });
  std::ranges::sort(runs, {}, [](const IdlePage& each) {
    return std::tuple(each.readiness, each.run->freed_at, each.run->size, each.run->address);
  });

  // From the top of each run, since requests take from the bottom.
  for (IdlePage idle : runs) {
    const Extent pages = idle.run->arena->rules.whole_pages_in(*idle.run);
    for (auto mapping = table_.mappings().lower_bound(pages.end);
         mapping != table_.mappings().begin() && (--mapping)->first >= pages.begin;) {
      idle.page = mapping->second.page;
      offer(idle);
    }
  }
}

void IdlePages::add_runs(const PoolArena& arena, const StreamState* taker,
                         std::vector<IdlePage>& runs) {
  std::vector<Block*> blocks;
  arena.enclosed.collect_from(arena.rules.page_size, blocks);
  arena.open_ended.collect_from(arena.rules.page_size, blocks);
  std::erase_if(blocks,
                [&](const Block* each) { return arena.rules.whole_pages_in(*each).size() == 0; });
  if (blocks.empty()) return;
  StreamState& stream = arena.stream;
  // One fence after the latest of these frees answers for them all.
  if (&stream != taker) {
    fences_.has_finished(stream, std::ranges::max(blocks, {}, &Block::freed_at)->freed_at);
  }
  for (Block* const run : blocks) {
    if (&stream == taker) {
      runs.push_back({.run = run, .readiness = Readiness::kOwnStream});
    } else if (stream.has_finished(run->freed_at)) {
      runs.push_back({.run = run, .readiness = Readiness::kFinished});
    } else if (stream.has_fence_after(run->freed_at)) {
      // A capturing stream could not be given a fence, so it keeps its pages.
      runs.push_back({.run = run, .readiness = Readiness::kBusy});
    }
  }
}

void IdlePages::offer(const IdlePage& idle) {
  idle.page->offered_in = survey_;
  pages_.push_back(idle);
}

bool IdlePages::claim(Page& page) { return std::exchange(page.offered_in, 0) == survey_; }

void IdlePages::evict(std::vector<IdlePage> pages) {
  std::erase_if(pages, [](const IdlePage& each) { return each.run == nullptr; });
  // Downwards, because a split leaves the lower part in the run's own node.
  std::ranges::sort(pages, std::greater(), [](const IdlePage& each) { return each.page->home; });
  for (auto top = pages.begin(); top != pages.end();) {
    Block* const run = top->run;
    Extent extent{top->page->home + top->page->size, top->page->home + top->page->size};
    for (;
         top != pages.end() && top->run == run && top->page->home + top->page->size == extent.begin;
         ++top) {
      extent.begin = top->page->home;
      table_.leave_home(*top->page, run->freed_at);
    }
    ledger_.enter_departure(extent, *run->arena);
    heap_.vacate(run, extent);
  }
  clear();
}

}  // namespace caulk::core
