// PyTorch's blocks and the ordered sets that it searches.
#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <map>
#include <tuple>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "caulk/types.hpp"

namespace caulk::replay::pytorch {

struct Cache;

enum class State : std::uint8_t {
  kFree,
  // Allocated, or freed and waiting for events.
  kActive,
  // Part of an expandable range with no pages.
  kUnmapped,
};

struct Block {
  Address address{};
  std::size_t size = 0;
  Stream stream;
  Cache* cache = nullptr;
  // Counts segments and ranges in the order of their creation.
  std::uint64_t segment = 0;
  bool is_expandable = false;
  // Of its segment or range.
  Address base{};
  State state = State::kFree;
  // While free: the cache's count of searches when it went in.
  std::uint64_t cached_at = 0;
  std::vector<Stream> other_streams{};
  std::size_t awaited_events = 0;
  // Neighbours within the segment.
  Block* before = nullptr;
  Block* after = nullptr;

  Address end() const { return address + size; }
  bool fills_segment() const { return before == nullptr && after == nullptr; }
};

// The small or the large half of a pool.
struct Cache {
  // Stream, size, age where it counts, address.
  using FreeKey = std::tuple<std::uintptr_t, std::size_t, std::uint64_t, Address>;
  using UnmappedKey = std::tuple<std::uintptr_t, Address>;

  bool is_small = false;
  std::map<FreeKey, Block*> free{};
  std::map<UnmappedKey, Block*> unmapped{};
  std::uint64_t searches = 0;

  auto first_free(Stream stream, std::size_t size) const {
    return free.lower_bound({stream.handle(), size, 0, Address{}});
  }
  std::vector<Block*> free_blocks() const;
};

// Keeps each block in the set that its state calls for.
class Blocks {
 public:
  explicit Blocks(bool prefers_oldest_segment) : prefers_oldest_(prefers_oldest_segment) {}

  // A new segment or range, as one block.
  Block& add_segment(Block block);
  void remove_segment(Block& block);

  // Gives part of a block a new state, merges it with like neighbours unless active, and returns
  // it.
  Block& change(Block& block, Address address, std::size_t size, State state);
  Block& change(Block& block, State state) {
    return change(block, block.address, block.size, state);
  }

  Block& active_at(Address address) { return *active_.at(address); }
  // Slow, unless the addresses asked for ascend.
  Block* containing(Address address);

 private:
  Block& create(const Block& like);
  void destroy(Block& block);
  Cache::FreeKey key_of(const Block& block) const;
  void enlist(Block& block);
  void unlist(const Block& block);
  Block& split(Block& block, Address at);
  void absorb(Block& lower, Block& upper);

  const bool prefers_oldest_;
  std::uint64_t segments_ = 0;
  std::deque<Block> store_;
  std::vector<Block*> spare_;
  // The first block of each segment.
  std::map<Address, Block*> heads_;
  absl::flat_hash_map<Address, Block*> active_;
  Block* last_found_ = nullptr;
};

}  // namespace caulk::replay::pytorch
