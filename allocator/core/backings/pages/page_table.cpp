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

void PageTable::release(Page& page) {
  CAULK_CHECK(page.is_loose() && page.addresses.empty());
  const PageHandle handle = page.handle;
  device_.release_page(handle);
  ledger_.enter_released(page.size);
  loose_.erase(handle);
  pages_.erase(handle);
}

void PageTable::unmap_spares_of(Page& page, Fencer& fencer) {
  while (!page.addresses.empty()) wait_and_unmap(page.addresses.back(), fencer);
}

void PageTable::make_way(Address address, const Page& page, Fencer& fencer) {
  if (std::ranges::count(page.addresses, address) > 0) return;
  for (auto present = first_mapping_from(address);
       present != mappings_.end() && present->first < address + page.size;
       present = first_mapping_from(address)) {
    wait_and_unmap(present->first, fencer);
  }
}

void PageTable::map(Address address, Page& page, StreamState& stream) {
  if (std::ranges::count(page.addresses, address) > 0) return;
  device_.map(address, page.size, page.handle);
  mappings_[address] = {.page = &page, .stream = &stream};
  page.addresses.push_back(address);
  enqueue(address, spares_);
}

PageTable::Mappings::const_iterator PageTable::first_mapping_from(Address address) const {
  const auto above = mappings_.upper_bound(address);
  const bool is_inside = above != mappings_.begin() && extent_of(*std::prev(above)).end > address;
  return is_inside ? std::prev(above) : above;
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
  enqueue(std::exchange(page.home, Address{}), spares_);
  loose_.insert(page.handle);
}

void PageTable::make_home(Address address) {
  const Mapping& mapping = mappings_.at(address);
  CAULK_CHECK(mapping.page->is_loose() && mapping.grants == accessors_.size());
  mapping.page->home = address;
  dequeue(mapping);
  loose_.erase(mapping.page->handle);
}

void PageTable::enqueue(Address spare, SpareQueue& queue) {
  Mapping& mapping = mappings_.at(spare);
  dequeue(mapping);
  mapping.turn = ++last_turn_;
  queue[mapping.turn] = spare;
}

void PageTable::dequeue(const Mapping& spare) {
  spares_.erase(spare.turn);
  abandoned_.erase(spare.turn);
}

void PageTable::abandon_spares(const Extent& vacant) {
  for (auto spare = mappings_.lower_bound(vacant.begin);
       spare != mappings_.end() && spare->first < vacant.end; ++spare) {
    enqueue(spare->first, abandoned_);
  }
}

void PageTable::trim_spares(std::size_t most, std::size_t patience, Fencer& fencer) {
  trim(abandoned_, 0, patience, fencer);
  trim(spares_, most, patience, fencer);
}

// A spare that must stay goes to the back, so that one stuck stream cannot hold up the queue.
void PageTable::trim(SpareQueue& queue, std::size_t most, std::size_t patience, Fencer& fencer) {
  for (std::size_t unseen = queue.size(); unseen > 0 && patience > 0 && queue.size() > most;
       --unseen) {
    const Address spare = queue.begin()->second;
    const Mapping& mapping = mappings_.at(spare);
    if (fencer.has_finished(*mapping.stream, mapping.left_at)) {
      unmap(spare);
    } else {
      enqueue(spare, queue);
      --patience;
    }
  }
}

void PageTable::wait_and_unmap(Address spare, Fencer& fencer) {
  const Mapping& mapping = mappings_.at(spare);
  fencer.place_and_wait(*mapping.stream, mapping.left_at);
  unmap(spare);
}

void PageTable::unmap(Address spare) {
  const Mapping mapping = mappings_.at(spare);
  CAULK_CHECK(mapping.page->home != spare);
  device_.unmap(spare, mapping.page->size);
  auto& addresses = mapping.page->addresses;
  addresses.erase(std::find(addresses.begin(), addresses.end(), spare));
  dequeue(mapping);
  unmapped_.push_back(spare);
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
    const bool is_loose = page.is_loose();
    CAULK_VERIFY(is_loose == loose_.contains(handle));
    CAULK_VERIFY(is_loose || std::ranges::count(page.addresses, page.home) == 1);
    for (const Address address : page.addresses) {
      const auto found = mappings_.find(address);
      CAULK_VERIFY(found != mappings_.end() && found->second.page == &page);
      const Mapping& mapping = found->second;
      CAULK_VERIFY(address != page.home || mapping.grants == accessors_.size());
      CAULK_VERIFY((address != page.home) ==
                   (spares_.contains(mapping.turn) || abandoned_.contains(mapping.turn)));
    }
    addresses += page.addresses.size();
    homes += is_loose ? 0 : 1;
    loose_bytes += is_loose ? page.size : 0;
  }
  CAULK_VERIFY(addresses == mappings_.size() &&
               addresses == homes + spares_.size() + abandoned_.size());
  CAULK_VERIFY(homes + loose_.size() == pages_.size());
  return loose_bytes;
}

}  // namespace caulk::core
