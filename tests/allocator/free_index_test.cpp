#include "allocator/core/blocks/free_index.hpp"

#include <gtest/gtest.h>

#include <random>
#include <set>
#include <vector>

namespace caulk::core {
namespace {

TEST(FreeIndex, FindsTheExactBestFitAtEveryScale) {
  for (const std::size_t units : {std::size_t{40}, std::size_t{5000}, kMaxRequest / kAlignment}) {
    std::mt19937_64 random(units);
    // Half of the sizes crowd into one class, where only the trie tells them apart.
    const auto any_size = [&] {
      return (random() % 2 == 0 ? 1 + random() % units : units - random() % 32) * kAlignment;
    };
    std::vector<Block> blocks(300);
    std::multiset<std::size_t> sizes;
    FreeIndex index;
    for (int step = 0; step < 20000; ++step) {
      Block& block = blocks[random() % blocks.size()];
      if (block.size == 0) {
        block = {.address = Address{random()}, .size = any_size()};
        index.insert(&block);
        sizes.insert(block.size);
      } else {
        index.remove(&block);
        sizes.erase(sizes.find(std::exchange(block.size, 0)));
      }
      const std::size_t wanted = any_size();
      const Block* const found = index.best_fit(wanted);
      const auto best = sizes.lower_bound(wanted);
      ASSERT_EQ(found != nullptr ? found->size : 0, best != sizes.end() ? *best : 0);
      ASSERT_EQ(index.verify(), sizes.size());
    }
  }
}

TEST(FreeIndex, KeepingTheNewestAsideChangesNoChoice) {
  std::mt19937_64 random(1);  // NOLINT(cert-*)
  std::vector<Block> blocks(40);
  std::vector<Block> copies(blocks.size());
  FreeIndex index;
  SizeTrie trie;
  // So few sizes that each has more blocks than are kept in order.
  const auto any_size = [&] { return (1 + random() % 3) * kAlignment; };
  for (int step = 0; step < 50000; ++step) {
    const std::size_t i = random() % blocks.size();
    if (blocks[i].size == 0) {
      blocks[i] = copies[i] = {.address = Address{random()}, .size = any_size()};
      index.insert(&blocks[i]);
      trie.insert(&copies[i]);
    } else {
      index.remove(&blocks[i]);
      trie.remove(&copies[i]);
      blocks[i].size = 0;
    }
    const std::size_t wanted = any_size();
    const auto place_of = [](const Block* block) { return block ? block->address : Address{}; };
    ASSERT_EQ(place_of(index.best_fit(wanted)), place_of(trie.best_fit(wanted)));
  }
}

TEST(FreeIndex, TakesTheLowestOfAFewEqualBlocks) {
  std::vector<Block> blocks;
  for (const std::uintptr_t address : {30U, 10U, 40U, 20U})
    blocks.push_back({.address = Address{address}, .size = kKiB});
  FreeIndex index;
  for (Block& block : blocks) index.insert(&block);
  for (const std::uintptr_t address : {10U, 20U, 30U, 40U}) {
    Block* const found = index.best_fit(kKiB);
    EXPECT_EQ(raw(found->address), address);
    index.remove(found);
  }
}

}  // namespace
}  // namespace caulk::core
