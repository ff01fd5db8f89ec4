#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>

#include "caulk/types.hpp"

namespace caulk::core {

// Every block's address and size are multiples of this.
inline constexpr std::size_t kAlignment = 512;

// Advances with each free. It tells how long memory has been idle, and which events came after its
// free.
enum class Tick : std::uint64_t {};

enum class BlockState : std::uint8_t {
  kFree,
  kLive,
  // Freed, but other streams may still be using it.
  kPending,
  // Whole pages of addresses, with no memory at home in them.
  kVacant,
};

// Which of BlockStore's two lists a node is on.
enum class Noted : std::uint8_t { kNowhere = 0, kInChanges = 1, kInUncounted = 2, kInBoth = 3 };

struct Arena;
class PageMap;

// A run of addresses. Blocks tile each *span*: a range that the backing got in one piece.
// A node fills two cache lines.
struct alignas(64) Block {
  Address address{};
  std::size_t size = 0;
  // Neighbours within the span.
  Block* prev = nullptr;
  Block* next = nullptr;
  Arena* arena = nullptr;
  BlockState state = BlockState::kFree;
  // While live: whether its free has more to do than usual, since DeferredFrees knows of other
  // streams that use it, or it lies in an arena of overflow. One flag keeps that to one test.
  bool has_slow_free = false;
  // While free: which of its arena's indexes it is in.
  bool is_open_ended = false;
  Noted noted = Noted::kNowhere;
  // While pending: the streams that it still waits for.
  std::uint32_t awaited_streams = 0;

  // While live or pending. `chain` belongs to LiveTable, and to BlockStore for a spare node.
  Block* chain = nullptr;
  std::size_t requested = 0;

  // While free or pending: the latest free of any part of it.
  Tick freed_at{};

  // The bytes from its start up to a page boundary, and from its end down to one. They overlap if
  // it holds no whole page.
  std::size_t head = 0;
  std::size_t tail = 0;
  // The edges of the pages in the block's span.
  PageMap* pages = nullptr;

  // While free: the block's place in a SizeTrie.
  Block** link = nullptr;
  Block* twin = nullptr;
  std::array<Block*, 2> child{};

  Address end() const { return address + size; }
  Extent extent() const { return {address, end()}; }
  bool is_noted(Noted list) const { return noted == list || noted == Noted::kInBoth; }
  std::size_t live_size() const { return state == BlockState::kLive ? size : 0; }
  bool fills_span() const { return prev == nullptr && next == nullptr; }
  // The part of a free block that can neither move nor go back to the driver, and the rest.
  std::size_t stranded() const { return std::min(size, head + tail); }
  Extent whole_pages() const { return {address + head, address + head + (size - stranded())}; }
};

// False for null, so that a neighbour needs no test of its own.
inline bool is_free(const Block* block) {
  return block != nullptr && block->state == BlockState::kFree;
}
// False for null.
inline bool is_vacant(const Block* block) {
  return block != nullptr && block->state == BlockState::kVacant;
}

}  // namespace caulk::core
