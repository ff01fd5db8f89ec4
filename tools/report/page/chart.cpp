#include "tools/report/page/chart.hpp"

#include <algorithm>
#include <map>

#include "tools/trace/segment_map.hpp"

namespace caulk::diagnose {
namespace {

using trace::Op;

// Moments here are one more than the run's, so that the starting segments can be born at 0.
void follow_memory(const Run& run, Chart& chart) {
  constexpr std::size_t kMostPoints = 1000;
  constexpr std::size_t kMostFailures = 100;
  std::size_t moment = 0;
  // Where the segments held now are in the chart.
  std::map<Address, std::size_t> open;
  trace::SegmentMap held([&](const trace::Segment& segment, bool has_come) {
    if (has_come) {
      open[segment.address] = chart.memory.size();
      chart.memory.push_back({moment, chart.last, raw(segment.address), segment.size,
                              segment.is_expandable ? 1U : 0U});
    } else {
      chart.memory[open.extract(segment.address).mapped()].died = moment;
    }
  });
  if (run.trace.layout) {
    for (const trace::Segment& segment : run.trace.layout->segments) held.add(segment);
  }
  const std::size_t length = chart.last - chart.first + 1;
  chart.allocated.resize(std::min(length, kMostPoints));
  chart.reserved.resize(chart.allocated.size());
  for (moment = 1; moment <= chart.last; ++moment) {
    if (moment >= chart.first) {
      const std::size_t point = (moment - chart.first) * chart.allocated.size() / length;
      chart.allocated[point] = std::max(chart.allocated[point], run.live[moment - 1]);
      chart.reserved[point] = std::max(chart.reserved[point], held.bytes());
    }
    if (moment == chart.last) break;
    const Op& op = run.trace.ops[moment - 1];
    if (op.kind == Action::kMemoryObtained) held.add(segment_of(op));
    if (op.kind == Action::kMemoryReleased) held.remove(op.address, op.size);
    if (op.kind == Action::kOutOfMemory &&
        (chart.failures.size() < kMostFailures || &op == run.failure))
      chart.failures.push_back(moment);
  }
}

bool is_seen(const std::vector<std::size_t>& stops, std::size_t born, std::size_t died) {
  const auto stop = std::ranges::upper_bound(stops, born);
  return stops.empty() || (stop != stops.end() && *stop <= died);
}

void choose_stops(const Run& run, std::size_t most_lifespans, Chart& chart) {
  for (std::size_t count = 4096;; count /= 2) {
    const auto blocks = std::ranges::count_if(run.blocks, [&](const Allocation& each) {
      return is_seen(chart.stops, each.born + 1, std::min(each.died, chart.last) + 1);
    });
    const auto pieces = std::ranges::count_if(chart.memory, [&](const Lifespan& each) {
      return is_seen(chart.stops, each.born, each.died);
    });
    if (static_cast<std::size_t>(blocks + pieces) <= most_lifespans || count < 2) return;
    count = std::min(count, most_lifespans / 16);
    chart.stops = {chart.focus, chart.last};
    for (std::size_t i = 0; i < count; ++i)
      chart.stops.push_back(chart.first + (chart.last - chart.first) * i / count);
    std::ranges::sort(chart.stops);
  }
}

void keep_largest(std::vector<Lifespan>& lifespans, std::size_t count) {
  std::ranges::stable_sort(lifespans, std::greater(), &Lifespan::size);
  lifespans.resize(std::min(lifespans.size(), count));
}

void name_places(const Run& run, Chart& chart) {
  constexpr std::size_t kMostPlaces = 500;
  constexpr std::size_t kLongestName = 120;
  chart.places = {"other lines"};
  std::map<std::string, std::size_t> by_name;
  std::map<std::pair<trace::StackId, Role>, std::size_t> by_stack;
  std::ranges::stable_sort(chart.blocks, std::greater(), &Lifespan::size);
  for (Lifespan& lifespan : chart.blocks) {
    const Allocation& block = run.blocks[lifespan.tag];
    const auto [entry, is_new] = by_stack.try_emplace({block.stack, run.role_of(block)}, 0);
    if (is_new && chart.places.size() < kMostPlaces) {
      const auto [named, is_first] =
          by_name.try_emplace(run.describe(block).substr(0, kLongestName), chart.places.size());
      if (is_first) chart.places.push_back(named->first);
      entry->second = named->second;
    }
    lifespan.tag = entry->second;
  }
}

// JavaScript's numbers cannot hold every address.
void close_gaps(Chart& chart) {
  std::vector<Lifespan*> all;
  for (std::vector<Lifespan>* lifespans : {&chart.memory, &chart.blocks}) {
    std::ranges::stable_sort(*lifespans, {}, &Lifespan::offset);
    for (Lifespan& lifespan : *lifespans) all.push_back(&lifespan);
  }
  std::ranges::stable_sort(all, {}, &Lifespan::offset);
  std::size_t removed = 0;
  std::size_t end = 0;
  for (Lifespan* const lifespan : all) {
    if (lifespan->offset > end) removed += lifespan->offset - end - 1;
    end = std::max(end, lifespan->offset + lifespan->size);
    lifespan->offset -= removed;
  }
}

}  // namespace

Chart make_chart(const Run& run, std::size_t most_lifespans) {
  Chart chart;
  chart.focus = run.focus + 1;
  chart.first = std::min(run.begin + 1, chart.focus);
  chart.last = run.trace.ops.size() + 1;
  follow_memory(run, chart);
  choose_stops(run, most_lifespans, chart);
  std::erase_if(chart.memory,
                [&](const Lifespan& each) { return !is_seen(chart.stops, each.born, each.died); });
  for (std::size_t i = 0; i < run.blocks.size(); ++i) {
    const Allocation& block = run.blocks[i];
    const Lifespan lifespan{block.born + 1, std::min(block.died, chart.last - 1) + 1,
                            raw(run.trace.ops[block.born].address), block.size, i};
    if (is_seen(chart.stops, lifespan.born, lifespan.died)) chart.blocks.push_back(lifespan);
  }
  if (chart.memory.size() + chart.blocks.size() > most_lifespans) {
    chart.is_partial = true;
    keep_largest(chart.memory, most_lifespans / 2);
    keep_largest(chart.blocks, most_lifespans - chart.memory.size());
  }
  name_places(run, chart);
  close_gaps(chart);
  return chart;
}

}  // namespace caulk::diagnose
