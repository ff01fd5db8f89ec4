// The pages of host memory that the allocator holds, up to the `overflow` option.
#pragma once

#include <cstddef>
#include <optional>
#include <vector>

#include "allocator/core/accounts/ledger.hpp"
#include "caulk/device.hpp"

namespace caulk::core {

// A page of either kind of memory.
struct Slab {
  PageHandle handle{};
  std::size_t size = 0;
};

// The driver takes about 120 ms to make a GiB of them, so those that come back are kept.
class HostPages {
 public:
  HostPages(Device& device, Ledger& ledger, std::size_t unit, std::size_t limit)
      : device_(device), ledger_(ledger), unit_(unit), limit_(round_down(limit, unit)) {}

  // A page of at most `wanted` bytes, a multiple of the unit; `nullopt` if the host has none.
  std::optional<Slab> take(std::size_t wanted);
  // It must be mapped nowhere.
  void give_back(const Slab& page);
  void release_kept();

  std::size_t limit() const { return limit_; }
  std::size_t kept() const;
  // How much more could be taken.
  std::size_t room() const { return limit_ - ledger_.host_reserved() + kept(); }

 private:
  std::size_t large_size() const;
  std::optional<Slab> create(std::size_t size);
  void release_last(std::vector<Slab>& kept);

  Device& device_;
  Ledger& ledger_;
  const std::size_t unit_;
  const std::size_t limit_;
  // There are only two sizes, so that kept pages add up to any later shortfall.
  std::vector<Slab> kept_large_;
  std::vector<Slab> kept_units_;
};

}  // namespace caulk::core
