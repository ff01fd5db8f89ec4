#include "allocator/core/blocks/size_trie.hpp"

namespace caulk::core {
namespace {

void collect(Block* node, std::size_t count, std::vector<Block*>& blocks) {
  if (node == nullptr || blocks.size() == count) return;
  for (Block* twin = node; twin != nullptr && blocks.size() < count; twin = twin->twin) {
    blocks.push_back(twin);
  }
  collect(node->child[1], count, blocks);
  collect(node->child[0], count, blocks);
}

unsigned take_highest_bit(std::uint64_t& bits) {
  const auto bit = static_cast<unsigned>(63 - std::countl_zero(bits));
  bits ^= std::uint64_t{1} << bit;
  return bit;
}

// `path` holds, at the top of the word, the `depth` turns taken from the root.
std::size_t verify_trie(Block* const* link, unsigned index, std::uint64_t path, unsigned depth) {
  const Block* const node = *link;
  if (node == nullptr) return 0;
  const SizeClass size_class = size_class_of(node->size);
  CAULK_VERIFY(size_class.index == index);
  CAULK_VERIFY(static_cast<unsigned>(std::countl_zero(size_class.residue ^ path)) >= depth);

  std::size_t count = 0;
  for (; *link != nullptr; link = &(*link)->twin, ++count) {
    const Block& twin = **link;
    CAULK_VERIFY(twin.link == link && twin.size == node->size && twin.state == BlockState::kFree);
    CAULK_VERIFY(&twin == node || (twin.child[0] == nullptr && twin.child[1] == nullptr));
  }
  for (const std::uint64_t turn : {0U, 1U}) {
    count += verify_trie(&node->child[turn], index, path | turn << (63 - depth), depth + 1);
  }
  return count;
}

}  // namespace

std::vector<Block*> SizeTrie::largest(std::size_t count, std::size_t least) const {
  const std::size_t lowest = size_class_of(least).index;
  std::vector<Block*> blocks;
  for (std::uint64_t levels = levels_; levels != 0;) {
    const unsigned level = take_highest_bit(levels);
    for (std::uint64_t steps = steps_[level]; steps != 0 && blocks.size() < count;) {
      const unsigned index = level * kStepsPerLevel + take_highest_bit(steps);
      if (index < lowest) return blocks;
      collect(roots_[index], count, blocks);
    }
  }
  return blocks;
}

std::size_t SizeTrie::verify() const {
  std::size_t count = 0;
  for (unsigned level = 0; level < kLevels; ++level) {
    CAULK_VERIFY(((levels_ >> level & 1) != 0) == (steps_[level] != 0));
    // A block in a class whose bit is clear goes uncounted, which the caller notices.
    for (std::uint64_t steps = steps_[level]; steps != 0; steps &= steps - 1) {
      const auto index = level * kStepsPerLevel + static_cast<unsigned>(std::countr_zero(steps));
      CAULK_VERIFY(roots_[index] != nullptr);
      count += verify_trie(&roots_[index], index, 0, 0);
    }
  }
  return count;
}

}  // namespace caulk::core
