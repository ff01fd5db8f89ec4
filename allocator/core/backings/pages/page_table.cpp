#include "allocator/core/backings/pages/page_table.hpp"

#include <algorithm>

namespace caulk::core {

Page* PageTable::create(std::size_t size) {
  const std::optional<PageHandle> handle = device_.create_page(size);
  if (!handle) return nullptr;
  ledger_.enter_reserved(size);
  loose_.insert(*handle);
  return &(pages_[*handle] = {.handle = *handle, .size = size});
}

bool PageTable::release(Page& page) {
  CAULK_CHECK(page.home == Address{});
  while (!page.addresses.empty()) {
    if (!wait_and_unmap(page.addresses.back())) return false;
  }
  const PageHandle handle = page.handle;
  device_.release_page(handle);
  ledger_.enter_released(page.size);
  loose_.erase(handle);
  pages_.erase(handle);
  return true;
}

void PageTable::map(Address address, Page& page, StreamState& stream) {
  if (const auto present = mappings_.find(address); present != mappings_.end()) {
    if (present->second.page == &page) return;
    if (!wait_and_unmap(address)) {
      throw Error(ErrorCode::kInvalidArgument, "the stream began a capture during a request");
    }
  }
  device_.map(address, page.size, page.handle);
  mappings_[address] = {.page = &page, .stream = &stream};
  page.addresses.push_back(address);
  spares_.emplace(Tick{}, address);
}

void PageTable::grant(Address begin, Address end) {
  const auto last = mappings_.lower_bound(end);
  for (auto first = mappings_.lower_bound(begin); first != last;) {
    // One call covers each run of neighbours that lack the same accessors.
    const std::size_t grants = first->second.grants;
    Address run_end = first->first;
    auto next = first;
    for (; next != last && next->first == run_end && next->second.grants == grants; ++next) {
      run_end = run_end + next->second.page->size;
    }
    for (std::size_t i = grants; i < accessors_.size(); ++i) {
      device_.set_access(first->first, run_end - first->first, accessors_[i]);
    }
    for (; first != next; ++first) first->second.grants = accessors_.size();
  }
}

void PageTable::add_accessor(int device, const Heap::Spans& spans) {
  if (std::ranges::count(accessors_, device) > 0) return;
  accessors_.push_back(device);
  try {
    // Runs must not cross from one reservation to the next.
    for (const auto& [start, span] : spans) grant(start, span.end);
  } catch (const DriverError&) {
    // A device that cannot be a peer must not fail every later request.
    accessors_.pop_back();
    for (auto& [address, mapping] : mappings_) {
      mapping.grants = std::min(mapping.grants, accessors_.size());
    }
    throw;
  }
}

void PageTable::leave_home(Page& page, Tick freed_at) {
  mappings_.at(page.home).left_at = freed_at;
  spares_.emplace(freed_at, std::exchange(page.home, Address{}));
  loose_.insert(page.handle);
}

void PageTable::make_home(Address address) {
  const Mapping& mapping = mappings_.at(address);
  CAULK_CHECK(mapping.page->home == Address{} && mapping.grants == accessors_.size());
  mapping.page->home = address;
  spares_.erase({mapping.left_at, address});
  loose_.erase(mapping.page->handle);
}

void PageTable::trim_spares(std::size_t most) {
  for (auto spare = spares_.begin(); spare != spares_.end() && spares_.size() > most;) {
    const auto [left_at, address] = *spare;
    StreamState& stream = *mappings_.at(address).stream;
    if (fences_.has_finished(stream, left_at)) unmap(address);
    spare = spares_.upper_bound({left_at, address});
  }
}

bool PageTable::are_spares_finished(const Page& page) const {
  return std::ranges::all_of(page.addresses, [&](Address address) {
    const Mapping& mapping = mappings_.at(address);
    return address == page.home || mapping.stream->has_finished(mapping.left_at);
  });
}

bool PageTable::wait_and_unmap(Address spare) {
  const Mapping& mapping = mappings_.at(spare);
  if (!fences_.place(*mapping.stream, mapping.left_at)) return false;
  fences_.wait(*mapping.stream, mapping.left_at);
  unmap(spare);
  return true;
}

void PageTable::unmap(Address spare) {
  const Mapping mapping = mappings_.at(spare);
  CAULK_CHECK(mapping.page->home != spare);
  device_.unmap(spare, mapping.page->size);
  auto& addresses = mapping.page->addresses;
  addresses.erase(std::find(addresses.begin(), addresses.end(), spare));
  spares_.erase({mapping.left_at, spare});
  mappings_.erase(spare);
}

void PageTable::release_all() {
  for (const auto& [address, mapping] : mappings_) device_.unmap(address, mapping.page->size);
  for (const auto& [handle, page] : pages_) device_.release_page(handle);
}

std::size_t PageTable::verify() const {
  std::size_t addresses = 0;
  std::size_t homes = 0;
  std::size_t loose_bytes = 0;
  for (const auto& [handle, page] : pages_) {
    const bool is_loose = page.home == Address{};
    CAULK_VERIFY(is_loose == loose_.contains(handle));
    CAULK_VERIFY(is_loose || std::ranges::count(page.addresses, page.home) == 1);
    for (const Address address : page.addresses) {
      const auto found = mappings_.find(address);
      CAULK_VERIFY(found != mappings_.end() && found->second.page == &page);
      CAULK_VERIFY(address == page.home ? found->second.grants == accessors_.size()
                                        : spares_.contains({found->second.left_at, address}));
    }
    addresses += page.addresses.size();
    homes += is_loose ? 0 : 1;
    loose_bytes += is_loose ? page.size : 0;
  }
  CAULK_VERIFY(addresses == mappings_.size() && addresses == homes + spares_.size());
  CAULK_VERIFY(homes + loose_.size() == pages_.size());
  return loose_bytes;
}

}  // namespace caulk::core
