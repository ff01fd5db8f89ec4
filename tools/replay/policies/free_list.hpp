// Free ranges for best fit. They merge with their neighbours, but not across the start of a
// segment.
#pragma once

#include <optional>
#include <utility>

#include "absl/container/btree_map.h"
#include "absl/container/btree_set.h"
#include "caulk/types.hpp"

namespace caulk::replay {

class FreeList {
 public:
  // The size of each segment, by its address.
  using Segments = absl::btree_map<Address, std::size_t>;

  void add(Extent range, const Segments& segments) {
    const auto upper = ends_.find(range.end);
    if (upper != ends_.end() && !segments.contains(range.end)) range.end = remove(upper).end;
    const auto above = ends_.lower_bound(range.begin);
    if (above != ends_.begin() && std::prev(above)->second == range.begin &&
        !segments.contains(range.begin)) {
      range.begin = remove(std::prev(above)).begin;
    }
    ends_[range.begin] = range.end;
    by_size_.emplace(range.size(), range.begin);
  }

  // Takes the smallest free range that holds `size`, and the lowest of equals.
  std::optional<Extent> take(std::size_t size) {
    const auto best = by_size_.lower_bound({size, Address{}});
    if (best == by_size_.end()) return std::nullopt;
    return remove(ends_.find(best->second));
  }

  // False unless exactly this range is free.
  bool take_exactly(Extent range) {
    const auto entry = ends_.find(range.begin);
    if (entry == ends_.end() || entry->second != range.end) return false;
    remove(entry);
    return true;
  }

 private:
  using Ends = absl::btree_map<Address, Address>;

  Extent remove(Ends::iterator entry) {
    const Extent range{entry->first, entry->second};
    by_size_.erase({range.size(), range.begin});
    ends_.erase(entry);
    return range;
  }

  Ends ends_;
  absl::btree_set<std::pair<std::size_t, Address>> by_size_;
};

}  // namespace caulk::replay
