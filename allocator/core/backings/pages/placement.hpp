// Chooses the addresses for a request that no free block holds.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include "allocator/core/backings/pages/idle_pages.hpp"
#include "allocator/core/backings/pages/miss.hpp"
#include "allocator/core/backings/pages/page_table.hpp"

namespace caulk::core {

// A page, and the vacant address that is to be its home.
struct Move {
  Address address{};
  IdlePage idle;
};

struct Placement {
  Extent block;
  // Idle pages that are mapped there already, and so come back with no driver call.
  std::vector<Move> returns{};
  // The vacant addresses under the block that no returning page fills, in order.
  std::vector<Extent> gaps{};
  // The bytes of idle pages and of room that it uses up.
  std::size_t bytes_used = 0;
  // Microseconds of driver time.
  std::size_t cost = 0;
};

enum class Aim : std::uint8_t {
  // The least driver time and memory together, among a fixed number of likely places.
  kCheapest,
  // The least memory, among all the arena's holes. For a request that would otherwise fail.
  kThriftiest,
};

// Looks in the *holes*: the stretches of free and vacant blocks. `nullopt` if it finds none large
// enough. The thriftiest place never uses more than the request's size in whole units.
std::optional<Placement> place(const Miss& miss, Aim aim, const PageTable& table, IdlePages& idle);
// The place at the start of a new span.
Placement place_in(const Block& span, const Miss& miss);

}  // namespace caulk::core
