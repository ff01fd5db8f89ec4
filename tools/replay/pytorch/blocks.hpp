// PyTorch's blocks and the ordered sets that it searches.
#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <map>
#include <optional>
#include <tuple>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "caulk/types.hpp"

namespace caulk::replay::pytorch {

struct Cache;
struct CachedBlock;

// The order in which PyTorch searches its free blocks.
struct FreeKey {
  std::uintptr_t stream = 0;
  std::size_t size = 0;
  // The segment's age, where that counts.
  std::uint64_t age = 0;
  Address address{};

  // A replay spends most of its time here, and a tuple's comparison takes longer.
  bool operator<(const FreeKey& other) const {
    if (stream != other.stream) return stream < other.stream;
    if (size != other.size) return size < other.size;
    return age != other.age ? age < other.age : address < other.address;
  }
};
using FreeBlocks = std::map<FreeKey, CachedBlock*>;

enum class State : std::uint8_t {
  kFree,
  // Allocated, or freed and waiting for events.
  kActive,
  // Part of an expandable range with no pages.
  kUnmapped,
};

struct CachedBlock {
  Address address{};
  std::size_t size = 0;
  Stream stream;
  Cache* cache = nullptr;
  // Counts segments and ranges in the order of their creation.
  std::uint64_t segment = 0;
  bool is_expandable = false;
  // Where the block's segment or range starts.
  Address base{};
  State state = State::kFree;
  // While free: the cache's count of searches when it went in.
  std::uint64_t cached_at = 0;
  // While free: where it is in its cache's `free`, and in `releasable` if it is there.
  FreeBlocks::iterator entry{};
  std::optional<std::size_t> releasable_at{};
  std::vector<Stream> other_streams{};
  std::size_t awaited_events = 0;
  // Neighbours within the segment.
  CachedBlock* before = nullptr;
  CachedBlock* after = nullptr;

  Address end() const { return address + size; }
  bool fills_segment() const { return before == nullptr && after == nullptr; }
  // If expandable: where its whole pages begin and end. It has none unless they ascend.
  std::pair<Address, Address> whole_pages() const;
};

// The small or the large half of a pool.
struct Cache {
  using UnmappedKey = std::tuple<std::uintptr_t, Address>;

  bool is_small = false;
  std::size_t page_size = 0;
  FreeBlocks free{};
  // The free blocks that are whole segments or hold whole pages, in no order.
  std::vector<CachedBlock*> releasable{};
  std::map<UnmappedKey, CachedBlock*> unmapped{};
  std::uint64_t searches = 0;
  std::size_t segments = 0;

  auto first_free(Stream stream, std::size_t size) const {
    return free.lower_bound({stream.handle(), size, 0, Address{}});
  }
  // In the order of `free`.
  std::vector<CachedBlock*> releasable_blocks() const;
};

// Keeps each block in the set that its state calls for.
class Blocks {
 public:
  explicit Blocks(bool prefers_oldest_segment) : prefers_oldest_(prefers_oldest_segment) {}

  // A new segment or range, as one block.
  CachedBlock& add_segment(CachedBlock block);
  void remove_segment(CachedBlock& block);

  // Gives part of a block a new state, merges it with like neighbours unless active, and returns
  // it.
  CachedBlock& change(CachedBlock& block, Address address, std::size_t size, State state);
  CachedBlock& change(CachedBlock& block, State state) {
    return change(block, block.address, block.size, state);
  }

  CachedBlock& active_at(Address address) { return *active_.at(address); }
  // Slow, unless the addresses asked for ascend.
  CachedBlock* containing(Address address);

 private:
  CachedBlock& create(const CachedBlock& like);
  void destroy(CachedBlock& block);
  void enlist(CachedBlock& block);
  void enlist_free(CachedBlock& block);
  void unlist(CachedBlock& block);
  void unlist_free(CachedBlock& block);
  CachedBlock& split(CachedBlock& block, Address at);
  void absorb(CachedBlock& lower, CachedBlock& upper);

  const bool prefers_oldest_;
  std::uint64_t segments_ = 0;
  std::deque<CachedBlock> store_;
  std::vector<CachedBlock*> spare_;
  std::vector<FreeBlocks::node_type> spare_entries_;
  // The first block of each segment.
  std::map<Address, CachedBlock*> heads_;
  absl::flat_hash_map<Address, CachedBlock*> active_;
  CachedBlock* last_found_ = nullptr;
};

}  // namespace caulk::replay::pytorch
