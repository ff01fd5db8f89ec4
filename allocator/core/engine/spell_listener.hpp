// Hears of each *spell* of overflow: from the first live block in host memory to the last.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>

namespace caulk::core {

class SpellListener {
 public:
  SpellListener() = default;
  SpellListener(const SpellListener&) = delete;
  SpellListener& operator=(const SpellListener&) = delete;
  virtual ~SpellListener() = default;

  // Under the allocator's lock. `allocations` counts them from the start, and `place` may be empty.
  virtual void on_begin(std::size_t bytes, std::string_view place, std::uint64_t allocations) = 0;
  virtual void on_end(std::size_t most_bytes, std::uint64_t allocations) = 0;
  // Unlocked, after a request that may have begun a spell.
  virtual void after_request() = 0;
};

}  // namespace caulk::core
