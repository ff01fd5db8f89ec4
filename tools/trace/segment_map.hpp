// The memory that PyTorch holds at one moment, as segments that never overlap.
#pragma once

#include <cstddef>
#include <iterator>
#include <map>
#include <vector>

#include "tools/trace/trace.hpp"

namespace caulk::trace {

class SegmentMap {
 public:
  void add(const Segment& segment) {
    if (segment.size == 0) return;
    remove(segment.address, segment.size);
    segments_[segment.address] = segment;
    bytes_ += segment.size;
  }

  // Trims the segments that reach outside the range.
  void remove(Address address, std::size_t size) {
    split_at(address);
    split_at(address + size);
    auto each = segments_.lower_bound(address);
    for (; each != segments_.end() && each->first < address + size; each = segments_.erase(each)) {
      bytes_ -= each->second.size;
    }
  }

  // The segment that holds `address`, or null.
  const Segment* find(Address address) const {
    const auto above = segments_.upper_bound(address);
    if (above == segments_.begin()) return nullptr;
    const Segment& below = std::prev(above)->second;
    return address < below.end() ? &below : nullptr;
  }

  // The segment that holds `address` or else is closest to it; null if there are none.
  const Segment* nearest(Address address) const {
    const auto above = segments_.upper_bound(address);
    if (above == segments_.begin()) return above == segments_.end() ? nullptr : &above->second;
    const Segment& below = std::prev(above)->second;
    const bool is_below_nearer = above == segments_.end() || address < below.end() ||
                                 address - below.end() < above->first - address;
    return is_below_nearer ? &below : &above->second;
  }

  std::size_t bytes() const { return bytes_; }

  std::vector<Segment> in_order() const {
    std::vector<Segment> all;
    all.reserve(segments_.size());
    for (const auto& [address, segment] : segments_) all.push_back(segment);
    return all;
  }

 private:
  void split_at(Address address) {
    const Segment* const whole = find(address);
    if (whole == nullptr || whole->address == address) return;
    Segment upper = *whole;
    upper.address = address;
    upper.size = whole->end() - address;
    segments_.at(whole->address).size -= upper.size;
    segments_[address] = upper;
  }

  std::map<Address, Segment> segments_;
  std::size_t bytes_ = 0;
};

}  // namespace caulk::trace
