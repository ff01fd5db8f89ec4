#include "tools/report/page/packed_map.hpp"

#include <algorithm>
#include <iterator>

namespace caulk::report {
namespace {

using Lifespans = std::vector<Lifespan>;

// About the least that a lifespan of a long run takes, which gives the first guess at how many fit.
constexpr std::size_t kLeastLifespanBytes = 11;
// Several to each pixel of a wide screen.
constexpr std::size_t kMostMapStops = 4096;

Lifespans lifespans_of_blocks(const diagnose::Run& run, const RankedHolders& ranked) {
  Lifespans lifespans;
  lifespans.reserve(run.blocks.size());
  for (trace::BlockNumber number = 0; number < run.blocks.size(); ++number) {
    const auto& block = run.blocks[number];
    lifespans.push_back({block.born + 1, std::min(block.died, run.trace.ops.size()) + 1,
                         raw(run.trace.ops[block.born].address), block.size,
                         ranked.of_block[number]});
  }
  return lifespans;
}

// The focus, the end, and `count` evenly spaced moments.
std::vector<std::size_t> spread_stops(const diagnose::Run& run, std::size_t first,
                                      std::size_t count) {
  const std::size_t last = run.trace.ops.size();
  std::vector<std::size_t> stops = {run.focus, last};
  for (std::size_t i = 0; i < count; ++i) stops.push_back(first + (last - first) * i / count);
  std::ranges::sort(stops);
  stops.erase(std::unique(stops.begin(), stops.end()), stops.end());
  return stops;
}

Lifespans seen_at_stops(const Lifespans& lifespans, const std::vector<std::size_t>& stops) {
  Lifespans seen;
  std::ranges::copy_if(lifespans, std::back_inserter(seen), [&](const Lifespan& each) {
    const auto stop = std::ranges::lower_bound(stops, each.from);
    return stop != stops.end() && *stop < each.until;
  });
  return seen;
}

void keep_largest_lifespans(Lifespans& lifespans, std::size_t count) {
  if (lifespans.size() <= count) return;
  std::ranges::nth_element(lifespans, lifespans.begin() + static_cast<std::ptrdiff_t>(count),
                           std::greater(), &Lifespan::size);
  lifespans.resize(count);
}

// JavaScript's numbers cannot hold every address. A gap keeps one byte, so it still parts its
// sides.
void close_address_gaps(Lifespans& reserved, Lifespans& blocks) {
  std::vector<Lifespan*> all;
  for (Lifespans* lifespans : {&reserved, &blocks}) {
    for (Lifespan& lifespan : *lifespans) all.push_back(&lifespan);
  }
  std::ranges::sort(all, {}, &Lifespan::address);
  std::size_t removed = 0;
  std::size_t end = 0;
  for (Lifespan* const lifespan : all) {
    if (lifespan->address > end) removed += lifespan->address - end - 1;
    end = std::max(end, lifespan->address + lifespan->size);
    lifespan->address -= removed;
  }
}

PackedNumbers pack_lifespans(Lifespans lifespans) {
  std::ranges::stable_sort(lifespans, {}, &Lifespan::address);
  PackedNumbers numbers;
  std::size_t address = 0;
  for (const Lifespan& each : lifespans) {
    for (const std::size_t number :
         {each.address - address, each.from, each.until - each.from, each.size, each.tag})
      numbers.add(number);
    address = each.address;
  }
  return numbers;
}

// Gives up moments before it gives up blocks, so that what the map does show is true.
PackedMap pack_some_lifespans(const diagnose::Run& run, std::size_t first,
                              const Lifespans& all_reserved, const Lifespans& all_blocks,
                              std::size_t most) {
  Lifespans reserved = all_reserved;
  Lifespans blocks = all_blocks;
  const auto is_too_many = [&] { return reserved.size() + blocks.size() > most; };
  std::vector<std::size_t> stops;
  // Each set of stops is within the one before, so each pass has less to look at.
  for (std::size_t count = kMostMapStops; is_too_many() && count > 0; count /= 2) {
    stops = spread_stops(run, first, count);
    reserved = seen_at_stops(reserved, stops);
    blocks = seen_at_stops(blocks, stops);
  }
  PackedMap map;
  map.is_partial = is_too_many();
  if (map.is_partial) {
    keep_largest_lifespans(reserved, most / 2);
    keep_largest_lifespans(blocks, most - reserved.size());
  }
  close_address_gaps(reserved, blocks);
  map.reserved = pack_lifespans(std::move(reserved));
  map.blocks = pack_lifespans(std::move(blocks));
  for (const std::size_t stop : stops) map.stops.add(stop);
  return map;
}

}  // namespace

PackedMap pack_map(const diagnose::Run& run, const RankedHolders& ranked, const Lifespans& reserved,
                   std::size_t first, std::size_t most_page_bytes) {
  const Lifespans blocks = lifespans_of_blocks(run, ranked);
  // A lifespan's size has bounds, so the number of tries does not grow with the run.
  for (std::size_t most = most_page_bytes / kLeastLifespanBytes;; most = most * 2 / 3) {
    PackedMap map = pack_some_lifespans(run, first, reserved, blocks, most);
    if (map.page_bytes() <= most_page_bytes || most == 0) return map;
  }
}

}  // namespace caulk::report
