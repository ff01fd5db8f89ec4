// The addresses that a heap's spans touch, in grains of 2 MiB. Any thread may read it with no lock,
// while the one that holds the allocator's lock changes it.
#pragma once

#include <algorithm>
#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <vector>

#include "caulk/types.hpp"

namespace caulk::core {

class Footprint {
 public:
  void add(const Extent& span) { mark(grain_of(span.begin), grain_of(span.end - 1) + 1, true); }

  // A grain that the span only partly covers stays marked, since another span may share it.
  void remove(const Extent& span) {
    mark(grain_of(span.begin + (kGrain - 1)), grain_of(span.end), false);
    const Grain last = grain_of(span.end - 1);
    for (Grain leaf = grain_of(span.begin) >> kLeafBits; leaf <= last >> kLeafBits; ++leaf)
      set_aside_if_empty(leaf << kLeafBits);
  }

  bool touches(Address address) const {
    const Grain grain = grain_of(address);
    const Branch* const branch = root_.find(grain);
    const Leaf* const leaf = branch != nullptr ? branch->find(grain) : nullptr;
    return leaf != nullptr &&
           ((*leaf)[word_of(grain)].load(std::memory_order_relaxed) >> grain % kWordBits & 1) != 0;
  }

 private:
  using Grain = std::uint64_t;

  // The driver gives out addresses in this unit, so no two GPUs share a grain.
  static constexpr std::size_t kGrain = 2 * kMiB;
  static constexpr Grain kWordBits = 64;
  // These divide the 43 bits of a grain's number, so that no node is over 64 KiB.
  static constexpr int kLeafBits = 18, kBranchBits = 13, kRootBits = 12;

  // It chooses a child by `Bits` bits of a grain's number, from bit `Shift` up. No child is ever
  // freed before the whole, since a reader may be in it.
  template <typename Child, int Shift, int Bits>
  class Node {
   public:
    Node() = default;
    Node(const Node&) = delete;
    Node& operator=(const Node&) = delete;
    ~Node() {
      for (const std::atomic<Child*>& child : children_) delete child.load();
    }

    const Child* find(Grain grain) const {
      return children_[index_of(grain)].load(std::memory_order_acquire);
    }

    std::atomic<Child*>& child_for(Grain grain) { return children_[index_of(grain)]; }

   private:
    static constexpr std::size_t kChildren = std::size_t{1} << Bits;
    static std::size_t index_of(Grain grain) { return (grain >> Shift) % kChildren; }

    std::array<std::atomic<Child*>, kChildren> children_{};
  };

  // One bit for each grain.
  using Leaf = std::array<std::atomic<std::uint64_t>, (Grain{1} << kLeafBits) / kWordBits>;
  using Branch = Node<Leaf, kLeafBits, kBranchBits>;

  static Grain grain_of(Address address) { return raw(address) / kGrain; }
  static std::size_t word_of(Grain grain) { return grain / kWordBits % std::tuple_size_v<Leaf>; }

  std::atomic<Leaf*>& slot_for(Grain grain) {
    std::atomic<Branch*>& branch = root_.child_for(grain);
    if (branch.load() == nullptr) branch.store(new Branch());
    return branch.load()->child_for(grain);
  }

  Leaf& leaf_for(Grain grain) {
    std::atomic<Leaf*>& slot = slot_for(grain);
    if (slot.load() == nullptr) {
      if (empty_leaves_.empty()) empty_leaves_.push_back(std::make_unique<Leaf>());
      slot.store(empty_leaves_.back().release());
      empty_leaves_.pop_back();
    }
    return *slot.load();
  }

  // Spans come and go at ever new addresses. A reader that is still in the leaf when it is used
  // again asks about an address that is not this heap's, and at worst is told that it may be.
  void set_aside_if_empty(Grain grain) {
    std::atomic<Leaf*>& slot = slot_for(grain);
    const Leaf* const leaf = slot.load();
    if (leaf != nullptr && std::ranges::all_of(*leaf, [](const auto& word) { return word == 0; }))
      empty_leaves_.emplace_back().reset(slot.exchange(nullptr));
  }

  void mark(Grain begin, Grain end, bool is_touched) {
    while (begin < end) {
      const Grain count = std::min(end - begin, kWordBits - begin % kWordBits);
      const std::uint64_t mask = ~std::uint64_t{0} >> (kWordBits - count) << begin % kWordBits;
      auto& word = leaf_for(begin)[word_of(begin)];
      const std::uint64_t bits = word.load(std::memory_order_relaxed);
      word.store(is_touched ? bits | mask : bits & ~mask, std::memory_order_relaxed);
      begin += count;
    }
  }

  Node<Branch, kLeafBits + kBranchBits, kRootBits> root_;
  std::vector<std::unique_ptr<Leaf>> empty_leaves_;
};

}  // namespace caulk::core
