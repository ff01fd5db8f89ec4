#include "tools/diagnose/history/evidence/holdings.hpp"

#include <algorithm>
#include <map>

namespace caulk::diagnose {

std::vector<Holding> holdings_by_place(const Run& run, const BlockFilter& is_wanted) {
  std::map<Place, Holding> by_place;
  // Comparing places is slow, so each stack looks its own up once.
  std::map<std::pair<trace::StackId, Role>, Holding*> by_stack;
  for (const Allocation& block : run.blocks) {
    if (!block.is_live_at(run.focus) || !is_wanted(block)) continue;
    Holding*& holding = by_stack[{block.stack, run.role_of(block)}];
    if (holding == nullptr) {
      const Place place = place_of(run, block);
      holding =
          &by_place.try_emplace(place, Holding{place, run.sites[block.stack].site}).first->second;
    }
    holding->bytes += block.size;
    ++holding->blocks;
  }
  std::vector<Holding> holdings;
  holdings.reserve(by_place.size());
  for (const auto& [place, holding] : by_place) holdings.push_back(holding);
  std::ranges::stable_sort(holdings, std::greater(), &Holding::bytes);
  return holdings;
}

std::size_t live_bytes(const Run& run, const BlockFilter& is_wanted) {
  std::size_t bytes = 0;
  for (const Allocation& block : run.blocks) {
    if (block.is_live_at(run.focus) && is_wanted(block)) bytes += block.size;
  }
  return bytes;
}

std::size_t bytes_in_role(const Run& run, Role role) {
  return live_bytes(run, [&](const Allocation& block) { return run.role_of(block) == role; });
}

std::size_t need_at(const Run& run, Phase phase) {
  const auto is_there = [&](trace::StackId stack) { return run.sites[stack].phases.has(phase); };
  return live_bytes(run, [&](const Allocation& block) { return is_there(block.stack); }) +
         (run.failure != nullptr && is_there(run.failure->stack) ? run.request() : 0);
}

}  // namespace caulk::diagnose
