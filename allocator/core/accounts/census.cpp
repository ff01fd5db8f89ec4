#include "allocator/core/accounts/census.hpp"

#include <algorithm>
#include <iterator>
#include <unordered_map>
#include <utility>

namespace caulk::core {
namespace {

// Live blocks by size. It is not Abseil's map, which cannot be destroyed once it has failed to
// grow.
using BlocksBySize = std::unordered_map<std::size_t, std::ptrdiff_t>;

// Many blocks have the same size, so they are summed before the ranking is touched.
BlocksBySize gains_since_last_count(const Heap& heap) {
  BlocksBySize gains;
  for (const auto& [node, counted_size] : heap.uncounted()) {
    if (counted_size == node->live_size()) continue;
    if (counted_size != 0) --gains[counted_size];
    if (node->live_size() != 0) ++gains[node->live_size()];
  }
  return gains;
}

}  // namespace

bool Census::HoldsMore::operator()(const Holder& one, const Holder& other) const {
  return std::pair(other.size * other.count, one.size) <
         std::pair(one.size * one.count, other.size);
}

std::vector<Holder> Census::largest_holders(std::size_t count) {
  catch_up();
  std::vector<Holder> holders;
  std::copy_n(ranking_.begin(), std::min(count, ranking_.size()), std::back_inserter(holders));
  return holders;
}

void Census::catch_up() {
  for (const auto& [size, gain] : gains_since_last_count(heap_)) add(size, gain);
  heap_.forget_uncounted();
}

void Census::add(std::size_t size, std::ptrdiff_t blocks) {
  std::size_t& count = counts_[size];
  ranking_.erase({size, count});
  count += static_cast<std::size_t>(blocks);
  if (count != 0) {
    ranking_.insert({size, count});
  } else {
    counts_.erase(size);
  }
}

void Census::verify() const {
  BlocksBySize excess = gains_since_last_count(heap_);
  for (const auto& [size, count] : counts_) {
    CAULK_VERIFY(ranking_.contains({size, count}));
    excess[size] += static_cast<std::ptrdiff_t>(count);
  }
  heap_.for_each_block([&](const Block& block) {
    if (block.state == BlockState::kLive) --excess[block.size];
  });
  for (const auto& [size, blocks] : excess) CAULK_VERIFY(blocks == 0);
  CAULK_VERIFY(ranking_.size() == counts_.size());
}

}  // namespace caulk::core
