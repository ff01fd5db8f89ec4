// Turns an event into its line of a trace. Recording and `caulk convert` both write through this.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "allocator/history/events.hpp"

namespace caulk::events {

// What a line can hold. Each row reads only its own fields.
struct Values {
  std::uint64_t name = 0;
  std::size_t size = 0;
  std::uint64_t stream = 0;
  PoolId pool = PoolId::kDefault;
  PoolKind pool_kind = PoolKind::kPrivate;
  std::uint64_t stack = 0;
  std::optional<std::size_t> room{};
  std::size_t full_size = 0;
  bool is_small = false;
  bool is_pages = false;
  // Already escaped, as one word.
  std::string_view text{};
};

// Appends the line, without its ending. It allocates only if `out` has to grow.
void encode(const Row& row, const Values& values, std::string& out);
// Appends a `shortage` line, without its ending or the figures that have their defaults.
void encode(const Shortage& shortage, std::string& out);

}  // namespace caulk::events
