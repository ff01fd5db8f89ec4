// Reserves the addresses that pages are mapped into, and keeps their total bounded.
#pragma once

#include <cstddef>

#include "absl/container/btree_map.h"
#include "absl/container/btree_set.h"
#include "allocator/core/backings/pages/page_table.hpp"
#include "allocator/core/blocks/heap.hpp"
#include "caulk/device.hpp"

namespace caulk::core {

class AddressSpace {
 public:
  // `budget` is the most memory that could ever be mapped.
  AddressSpace(Device& device, Heap& heap, std::size_t budget);

  // Gives the arena a vacant span of at least `size` bytes, aligned to its pages.
  const Block& add_span(Arena& arena, std::size_t size);
  // Returns the spans in which nothing is mapped.
  void free_unused(PageTable& table);
  void free_all();

 private:
  struct Reservation {
    Address address{};
    std::size_t size = 0;
  };

  const Block& reserve(Arena& arena, std::size_t size);

  Device& device_;
  Heap& heap_;
  const std::size_t roomy_span_;
  std::size_t total_ = 0;
  // By the start of the span.
  absl::btree_map<Address, Reservation> reservations_;
  // The starts of those that are new, or have lost a mapping. No other can have become unused.
  absl::btree_set<Address> maybe_unused_;
};

}  // namespace caulk::core
