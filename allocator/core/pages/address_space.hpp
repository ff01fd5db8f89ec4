// Reserves the addresses that pages are mapped into, and keeps their total bounded.
#pragma once

#include <cstddef>

#include "absl/container/btree_map.h"
#include "allocator/core/pages/page_table.hpp"
#include "allocator/core/parts.hpp"

namespace caulk::core {

class AddressSpace {
 public:
  explicit AddressSpace(Parts& parts);

  // Gives the arena a vacant span of at least `size` bytes, aligned to its pages.
  void add_span(Arena& arena, std::size_t size);
  // Returns the spans in which nothing is mapped.
  void free_unused(const PageTable& table);
  void free_all();

 private:
  struct Reservation {
    Address address{};
    std::size_t size = 0;
    Arena* arena = nullptr;
  };

  void reserve(Arena& arena, std::size_t size);

  Parts& parts_;
  const std::size_t roomy_span_;
  std::size_t total_ = 0;
  // By the start of the span.
  absl::btree_map<Address, Reservation> reservations_;
};

}  // namespace caulk::core
