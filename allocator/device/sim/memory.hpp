// Simulated physical memory, and the addresses that it is mapped at.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include "absl/container/btree_map.h"
#include "absl/container/flat_hash_map.h"
#include "absl/container/inlined_vector.h"
#include "allocator/device/sim/rules.hpp"
#include "allocator/device/sim/timeline.hpp"

namespace caulk::sim {

inline constexpr std::size_t kGranularity = 2 * kMiB;

// Physical memory has addresses of its own here, never reused, so aliases are easy to see.
using PhysicalAddress = std::uint64_t;

// A segment, or a page at one address.
struct Mapping {
  std::size_t size = 0;
  PhysicalAddress physical = 0;
  bool is_segment = false;
  absl::InlinedVector<int, 2> accessors{};
  std::size_t live_blocks = 0;
  // The work that came through these addresses.
  WorkSet work{};

  // Peer access to a segment is granted to a whole context, which is not modelled.
  bool is_open_to(int accessor) const {
    return is_segment || std::ranges::count(accessors, accessor) > 0;
  }
};

class Memory {
 public:
  Memory(const SimulatedDeviceConfig& config, Rules& rules, const Timeline& timeline);

  MemoryInfo info() const {
    return {capacity_ - std::min(capacity_, used_ + file_cache_), capacity_};
  }
  MemoryInfo query() {
    held_price_ += price_us(DriverCall::kMemoryInfo);
    return info();
  }
  void place_next_at(std::optional<Address> address) { next_place_ = address; }

  std::optional<Address> allocate_segment(std::size_t size);
  void free_segment(Address address);

  Address reserve(std::size_t size);
  void unreserve(Address address, std::size_t size);
  std::optional<PageHandle> create_page(std::size_t size);
  std::optional<PageHandle> create_host_page(std::size_t size);
  // Returns its size.
  std::size_t release_page(PageHandle handle);
  void map(Address address, std::size_t size, PageHandle handle);
  // Returns the number of pages in the range.
  std::size_t set_access(Address address, std::size_t size, int accessor);
  // Returns the number of pages in the range.
  std::size_t unmap(Address address, std::size_t size);

  // The word of physical memory behind an accessible address.
  std::uint64_t& word_at(Address address);

  // Calls `visit(mapping, physical, size)` for each piece of a range. False if it meets a gap.
  template <typename Visitor>
  bool for_each_piece(Address address, std::size_t size, Visitor visit) {
    for (auto entry = mapping_from(address); size > 0; ++entry) {
      if (entry == mappings_.end() || entry->first > address) return false;
      const std::size_t offset = address - entry->first;
      if (offset >= entry->second.size) return false;
      const std::size_t piece = std::min(size, entry->second.size - offset);
      visit(entry->second, entry->second.physical + offset, piece);
      address = address + piece;
      size -= piece;
    }
    return true;
  }

  std::size_t bytes_on_host(Address address, std::size_t size);
  bool is_on_host(PageHandle handle) const {
    return pages_.contains(handle) && pages_.at(handle).is_on_host;
  }

  void add_to(DeviceReport& report) const;

 private:
  struct Page {
    std::size_t size = 0;
    // The handle and each mapping. The memory returns when the last goes.
    std::size_t references = 1;
    bool released = false;
    bool is_on_host = false;
  };
  struct Range {
    std::size_t size = 0;
    bool is_reservation = false;
  };

  using Mappings = absl::btree_map<Address, Mapping>;

  // The one that holds `address`, if any does.
  Mappings::iterator mapping_from(Address address);
  void add_mapping(Address address, Mapping mapping);
  bool has_room_for(std::size_t size) const;
  PhysicalAddress charge(std::size_t size, std::uint64_t price);
  void refund(std::size_t size, std::uint64_t price);
  void drop_reference(PageHandle handle);
  Address claim_addresses(std::size_t size, bool is_reservation);
  bool is_unclaimed(Address address, std::size_t size) const;
  std::size_t count_whole_pages(Address address, std::size_t size);
  void remove_mapping(Address address);

  const int ordinal_;
  const std::size_t capacity_;
  const std::size_t file_cache_;
  const std::size_t host_capacity_;
  const Address top_;
  Rules& rules_;
  const Timeline& timeline_;

  std::size_t used_ = 0;
  std::size_t peak_used_ = 0;
  std::size_t host_used_ = 0;
  // What it would cost to obtain the memory held now, with the queries so far; and that figure at
  // the peak.
  std::uint64_t held_price_ = 0;
  std::uint64_t peak_price_ = 0;
  std::size_t reserved_addresses_ = 0;
  PhysicalAddress next_physical_ = kGranularity;
  Address lowest_;
  std::optional<Address> next_place_;

  absl::btree_map<Address, Range> ranges_;
  Mappings mappings_;
  // Where each granule was found since the mappings last changed, which saves a search per block.
  absl::flat_hash_map<std::uintptr_t, Mappings::iterator> found_;
  // A page's handle is its physical address.
  absl::flat_hash_map<PageHandle, Page> pages_;
  absl::flat_hash_map<PhysicalAddress, std::uint64_t> words_;
};

}  // namespace caulk::sim
