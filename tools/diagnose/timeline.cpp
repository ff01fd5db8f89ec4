#include "tools/diagnose/timeline.hpp"

#include <algorithm>
#include <map>

namespace caulk::diagnose {
namespace {

using trace::Op;
using trace::OpKind;

// Pages are released in other pieces than they came in, so a tenure may end and its rest go on.
class MemoryLog {
 public:
  explicit MemoryLog(std::size_t last) : last_(last) {}

  void obtain(std::size_t moment, const trace::Segment& segment) {
    release(moment, raw(segment.address), segment.size);
    open({moment, last_, raw(segment.address), segment.size, segment.is_expandable ? 1U : 0U});
  }

  void release(std::size_t moment, std::size_t address, std::size_t size) {
    auto each = open_.lower_bound(address);
    if (each != open_.begin() &&
        std::prev(each)->first + all_[std::prev(each)->second].size > address)
      --each;
    while (each != open_.end() && each->first < address + size) {
      all_[each->second].died = moment;
      const Tenure whole = all_[each->second];
      reserved_ -= whole.size;
      each = open_.erase(each);
      const std::size_t end = whole.offset + whole.size;
      if (whole.offset < address)
        open({moment, last_, whole.offset, address - whole.offset, whole.tag});
      if (end > address + size)
        return open({moment, last_, address + size, end - address - size, whole.tag});
    }
  }

  std::size_t reserved() const { return reserved_; }
  std::vector<Tenure> finish() && { return std::move(all_); }

 private:
  void open(const Tenure& tenure) {
    if (tenure.size == 0) return;
    open_[tenure.offset] = all_.size();
    all_.push_back(tenure);
    reserved_ += tenure.size;
  }

  const std::size_t last_;
  std::vector<Tenure> all_;
  std::map<std::size_t, std::size_t> open_;
  std::size_t reserved_ = 0;
};

// Moments here are one more than the run's, so that the starting segments can be born at 0.
void follow_memory(const Run& run, Timeline& timeline) {
  constexpr std::size_t kMostPoints = 1000;
  constexpr std::size_t kMostFailures = 100;
  MemoryLog log(timeline.last);
  if (run.trace.layout) {
    for (const trace::Segment& segment : run.trace.layout->segments) log.obtain(0, segment);
  }
  const std::size_t length = timeline.last - timeline.first + 1;
  timeline.allocated.resize(std::min(length, kMostPoints));
  timeline.reserved.resize(timeline.allocated.size());
  for (std::size_t moment = 1; moment <= timeline.last; ++moment) {
    if (moment >= timeline.first) {
      const std::size_t point = (moment - timeline.first) * timeline.allocated.size() / length;
      timeline.allocated[point] = std::max(timeline.allocated[point], run.live[moment - 1]);
      timeline.reserved[point] = std::max(timeline.reserved[point], log.reserved());
    }
    if (moment == timeline.last) break;
    const Op& op = run.trace.ops[moment - 1];
    if (op.kind == OpKind::kMemoryObtained) log.obtain(moment, segment_of(op));
    if (op.kind == OpKind::kMemoryReleased) log.release(moment, raw(op.address), op.size);
    if (op.kind == OpKind::kRefused &&
        (timeline.failures.size() < kMostFailures || &op == run.failure))
      timeline.failures.push_back(moment);
  }
  timeline.memory = std::move(log).finish();
}

bool is_seen(const std::vector<std::size_t>& stops, std::size_t born, std::size_t died) {
  const auto stop = std::ranges::upper_bound(stops, born);
  return stops.empty() || (stop != stops.end() && *stop <= died);
}

void choose_stops(const Run& run, std::size_t most_tenures, Timeline& timeline) {
  for (std::size_t count = 4096;; count /= 2) {
    const auto blocks = std::ranges::count_if(run.blocks, [&](const Block& each) {
      return is_seen(timeline.stops, each.born + 1, std::min(each.died, timeline.last) + 1);
    });
    const auto pieces = std::ranges::count_if(timeline.memory, [&](const Tenure& each) {
      return is_seen(timeline.stops, each.born, each.died);
    });
    if (static_cast<std::size_t>(blocks + pieces) <= most_tenures || count < 2) return;
    count = std::min(count, most_tenures / 16);
    timeline.stops = {timeline.focus, timeline.last};
    for (std::size_t i = 0; i < count; ++i)
      timeline.stops.push_back(timeline.first + (timeline.last - timeline.first) * i / count);
    std::ranges::sort(timeline.stops);
  }
}

void keep_largest(std::vector<Tenure>& tenures, std::size_t count) {
  std::ranges::stable_sort(tenures, std::greater(), &Tenure::size);
  tenures.resize(std::min(tenures.size(), count));
}

void name_places(const Run& run, Timeline& timeline) {
  constexpr std::size_t kMostPlaces = 500;
  constexpr std::size_t kLongestName = 120;
  timeline.places = {"other lines"};
  std::map<std::string, std::size_t> by_name;
  std::map<std::pair<trace::StackId, Role>, std::size_t> by_stack;
  std::ranges::stable_sort(timeline.blocks, std::greater(), &Tenure::size);
  for (Tenure& tenure : timeline.blocks) {
    const Block& block = run.blocks[tenure.tag];
    const auto [entry, is_new] = by_stack.try_emplace({block.stack, run.role_of(block)}, 0);
    if (is_new && timeline.places.size() < kMostPlaces) {
      const auto [named, is_first] =
          by_name.try_emplace(run.describe(block).substr(0, kLongestName), timeline.places.size());
      if (is_first) timeline.places.push_back(named->first);
      entry->second = named->second;
    }
    tenure.tag = entry->second;
  }
}

// JavaScript's numbers cannot hold every address.
void close_gaps(Timeline& timeline) {
  std::vector<Tenure*> all;
  for (std::vector<Tenure>* tenures : {&timeline.memory, &timeline.blocks}) {
    std::ranges::stable_sort(*tenures, {}, &Tenure::offset);
    for (Tenure& tenure : *tenures) all.push_back(&tenure);
  }
  std::ranges::stable_sort(all, {}, &Tenure::offset);
  std::size_t removed = 0;
  std::size_t end = 0;
  for (Tenure* const tenure : all) {
    if (tenure->offset > end) removed += tenure->offset - end - 1;
    end = std::max(end, tenure->offset + tenure->size);
    tenure->offset -= removed;
  }
}

}  // namespace

Timeline make_timeline(const Run& run, std::size_t most_tenures) {
  Timeline timeline;
  timeline.focus = run.focus + 1;
  timeline.first = std::min(run.begin + 1, timeline.focus);
  timeline.last = run.trace.ops.size() + 1;
  follow_memory(run, timeline);
  choose_stops(run, most_tenures, timeline);
  std::erase_if(timeline.memory,
                [&](const Tenure& each) { return !is_seen(timeline.stops, each.born, each.died); });
  for (std::size_t i = 0; i < run.blocks.size(); ++i) {
    const Block& block = run.blocks[i];
    const Tenure tenure{block.born + 1, std::min(block.died, timeline.last - 1) + 1,
                        raw(run.trace.ops[block.born].address), block.size, i};
    if (is_seen(timeline.stops, tenure.born, tenure.died)) timeline.blocks.push_back(tenure);
  }
  if (timeline.memory.size() + timeline.blocks.size() > most_tenures) {
    timeline.is_partial = true;
    keep_largest(timeline.memory, most_tenures / 2);
    keep_largest(timeline.blocks, most_tenures - timeline.memory.size());
  }
  name_places(run, timeline);
  close_gaps(timeline);
  return timeline;
}

}  // namespace caulk::diagnose
