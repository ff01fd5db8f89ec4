#include "allocator/core/backings/overflow/host_pages.hpp"

#include <algorithm>

namespace caulk::core {

// Mapping a page of this size takes a fiftieth of the time that making it does.
std::size_t HostPages::large_size() const { return std::max(unit_, 32 * kMiB); }

std::size_t HostPages::kept() const {
  return kept_large_.size() * large_size() + kept_units_.size() * unit_;
}

std::optional<Slab> HostPages::take(std::size_t wanted) {
  const bool may_be_large = wanted >= large_size();
  std::vector<Slab>& kept = may_be_large && !kept_large_.empty() ? kept_large_ : kept_units_;
  if (!kept.empty()) {
    const Slab page = kept.back();
    kept.pop_back();
    return page;
  }
  // A kept page that is too large makes way, so that no more is held than was ever needed at once.
  if (!kept_large_.empty()) release_last(kept_large_);
  return create(may_be_large ? large_size() : unit_);
}

std::optional<Slab> HostPages::create(std::size_t size) {
  if (size > limit_ - ledger_.host_reserved()) return std::nullopt;
  const std::optional<PageHandle> handle = device_.create_host_page(size);
  if (!handle) return std::nullopt;
  ledger_.enter_host_reserved(size);
  return Slab{*handle, size};
}

void HostPages::give_back(const Slab& page) {
  (page.size == unit_ ? kept_units_ : kept_large_).push_back(page);
}

void HostPages::release_last(std::vector<Slab>& kept) {
  device_.release_page(kept.back().handle);
  ledger_.enter_host_released(kept.back().size);
  kept.pop_back();
}

void HostPages::release_kept() {
  for (std::vector<Slab>* const kept : {&kept_large_, &kept_units_}) {
    while (!kept->empty()) release_last(*kept);
  }
}

}  // namespace caulk::core
