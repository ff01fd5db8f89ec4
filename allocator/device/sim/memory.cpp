#include "allocator/device/sim/memory.hpp"

#include <algorithm>

#include "allocator/base/text.hpp"

namespace caulk::sim {
namespace {

// What an unlimited device reports. No trace comes near it.
constexpr std::size_t kLargestCapacity = 64 * kTiB;

// Each device descends through its own window, high above any host address.
constexpr std::size_t kWindow = std::size_t{1} << 55;
constexpr std::size_t kWindows = 128;

std::uint64_t segment_price() { return price_us(DriverCall::kAllocateSegment); }

std::uint64_t page_price() {
  return price_us(DriverCall::kCreatePage) + price_us(DriverCall::kMap) +
         price_us(DriverCall::kSetAccess);
}

}  // namespace

Memory::Memory(const SimulatedDeviceConfig& config, Rules& rules, const Timeline& timeline)
    : ordinal_(config.ordinal),
      capacity_(std::min(config.capacity, kLargestCapacity)),
      file_cache_(std::min(config.file_cache, capacity_)),
      host_capacity_(config.host_capacity),
      top_(Address{(static_cast<std::size_t>(config.ordinal) % kWindows + 2) * kWindow}),
      rules_(rules),
      timeline_(timeline),
      lowest_(top_) {}

bool Memory::has_room_for(std::size_t size) const {
  return size <= round_down(capacity_ - used_, kGranularity);
}

PhysicalAddress Memory::charge(std::size_t size, std::uint64_t price) {
  used_ += round_up(size, kGranularity);
  held_price_ += price;
  if (used_ > peak_used_) {
    peak_used_ = used_;
    peak_price_ = held_price_;
  }
  return std::exchange(next_physical_, next_physical_ + round_up(size, kGranularity));
}

void Memory::refund(std::size_t size, std::uint64_t price) {
  used_ -= round_up(size, kGranularity);
  held_price_ -= price;
}

bool Memory::is_unclaimed(Address address, std::size_t size) const {
  const auto above = ranges_.lower_bound(address);
  if (above != ranges_.end() && above->first - address < size) return false;
  if (above == ranges_.begin()) return true;
  const auto below = std::prev(above);
  return below->first + below->second.size <= address;
}

Address Memory::claim_addresses(std::size_t size, bool is_reservation) {
  std::optional<Address> place = std::exchange(next_place_, std::nullopt);
  while (!place || !is_unclaimed(*place, size)) {
    if (top_ - lowest_ + size > kWindow) lowest_ = top_;
    lowest_ = lowest_ - round_up(size, kGranularity);
    place = lowest_;
  }
  ranges_[*place] = {size, is_reservation};
  return *place;
}

std::optional<Address> Memory::allocate_segment(std::size_t size) {
  rules_.require(size > 0, "an empty segment was allocated");
  if (!has_room_for(size)) return std::nullopt;
  const Address address = claim_addresses(size, false);
  add_mapping(address,
              {.size = size, .physical = charge(size, segment_price()), .is_segment = true});
  return address;
}

void Memory::free_segment(Address address) {
  const auto mapping = mappings_.find(address);
  rules_.require(mapping != mappings_.end() && mapping->second.is_segment,
                 "an address that starts no segment was freed");
  refund(mapping->second.size, segment_price());
  remove_mapping(address);
  ranges_.erase(address);
}

Address Memory::reserve(std::size_t size) {
  rules_.require(size > 0 && size % kGranularity == 0, "a reservation had a misaligned size");
  if (size > kWindow / 2 - reserved_addresses_) {
    throw DriverError(static_cast<int>(Result::kOutOfMemory), "the address space is exhausted");
  }
  reserved_addresses_ += size;
  return claim_addresses(size, true);
}

void Memory::unreserve(Address address, std::size_t size) {
  const auto range = ranges_.find(address);
  rules_.require(
      range != ranges_.end() && range->second.is_reservation && range->second.size == size,
      "addresses were freed that are not exactly one reservation");
  const auto mapping = mappings_.lower_bound(address);
  rules_.require(mapping == mappings_.end() || mapping->first >= address + size,
                 "addresses were freed while still mapped");
  reserved_addresses_ -= size;
  ranges_.erase(range);
}

std::optional<PageHandle> Memory::create_page(std::size_t size) {
  rules_.require(size > 0 && size % kGranularity == 0, "a page had a misaligned size");
  if (!has_room_for(size)) return std::nullopt;
  const PageHandle handle{charge(size, page_price())};
  pages_[handle] = {.size = size};
  return handle;
}

std::optional<PageHandle> Memory::create_host_page(std::size_t size) {
  rules_.require(host_capacity_ > 0, "the device cannot map host memory", Result::kNotSupported);
  rules_.require(size > 0 && size % kGranularity == 0, "a page had a misaligned size");
  if (size > host_capacity_ - host_used_) return std::nullopt;
  host_used_ += size;
  const PageHandle handle{std::exchange(next_physical_, next_physical_ + size)};
  pages_[handle] = {.size = size, .is_on_host = true};
  return handle;
}

std::size_t Memory::bytes_on_host(Address address, std::size_t size) {
  std::size_t bytes = 0;
  if (host_used_ == 0) return 0;
  for_each_piece(address, size, [&](const Mapping& mapping, PhysicalAddress, std::size_t piece) {
    bytes += is_on_host(PageHandle{mapping.physical}) ? piece : 0;
  });
  return bytes;
}

std::size_t Memory::release_page(PageHandle handle) {
  const auto page = pages_.find(handle);
  rules_.require(page != pages_.end() && !page->second.released, "an unknown page was released");
  page->second.released = true;
  const std::size_t size = page->second.size;
  drop_reference(handle);
  return size;
}

void Memory::drop_reference(PageHandle handle) {
  Page& page = pages_.at(handle);
  if (--page.references > 0) return;
  if (page.is_on_host) {
    host_used_ -= page.size;
  } else {
    refund(page.size, page_price());
  }
  pages_.erase(handle);
}

void Memory::map(Address address, std::size_t size, PageHandle handle) {
  const auto page = pages_.find(handle);
  rules_.require(page != pages_.end() && !page->second.released, "an unknown page was mapped");
  rules_.require(page->second.size == size, "part of a page was mapped");
  rules_.require(raw(address) % kGranularity == 0, "a page was mapped at a misaligned address");

  auto range = ranges_.upper_bound(address);
  rules_.require(range != ranges_.begin() && (--range)->second.is_reservation &&
                     address + size <= range->first + range->second.size,
                 "a page was mapped outside a reservation");
  auto last = mappings_.lower_bound(address + size);
  rules_.require(last == mappings_.begin() || (--last, last->first + last->second.size <= address),
                 "a page was mapped over another");

  ++page->second.references;
  add_mapping(address, {.size = size, .physical = static_cast<PhysicalAddress>(handle)});
}

std::size_t Memory::count_whole_pages(Address address, std::size_t size) {
  std::size_t pages = 0;
  bool whole = size > 0;
  const bool mapped = for_each_piece(
      address, size, [&](const Mapping& mapping, PhysicalAddress, std::size_t piece) {
        whole = whole && !mapping.is_segment && piece == mapping.size;
        ++pages;
      });
  rules_.require(mapped && whole, "a range was not made of whole mapped pages");
  return pages;
}

std::size_t Memory::set_access(Address address, std::size_t size, int accessor) {
  const std::size_t pages = count_whole_pages(address, size);
  for_each_piece(address, size, [&](Mapping& mapping, PhysicalAddress, std::size_t) {
    if (!mapping.is_open_to(accessor)) mapping.accessors.push_back(accessor);
  });
  return pages;
}

std::size_t Memory::unmap(Address address, std::size_t size) {
  const std::size_t pages = count_whole_pages(address, size);
  for (std::size_t offset = 0; offset < size;) {
    const Address start = address + offset;
    const PageHandle handle{mappings_.at(start).physical};
    offset += mappings_.at(start).size;
    remove_mapping(start);
    drop_reference(handle);
  }
  return pages;
}

Memory::Mappings::iterator Memory::mapping_from(Address address) {
  auto& found = found_.try_emplace(raw(address) / kGranularity, mappings_.end()).first->second;
  if (found == mappings_.end() || address - found->first >= found->second.size) {
    const auto above = mappings_.upper_bound(address);
    found = above == mappings_.begin() ? mappings_.end() : std::prev(above);
  }
  return found;
}

void Memory::add_mapping(Address address, Mapping mapping) {
  mappings_[address] = std::move(mapping);
  found_.clear();
}

void Memory::remove_mapping(Address address) {
  const Mapping& mapping = mappings_.at(address);
  if (mapping.live_blocks > 0) {
    rules_.flag(Hazard::kReleasedInUse, to_hex(address) + " was released under a live block");
  } else if (!timeline_.is_proven(mapping.work)) {
    rules_.flag(Hazard::kReleasedInUse, to_hex(address) + " was released with work pending");
  }
  mappings_.erase(address);
  found_.clear();
}

std::uint64_t& Memory::word_at(Address address) {
  std::optional<PhysicalAddress> physical;
  bool is_open = true;
  const bool is_mapped = for_each_piece(
      address, sizeof(std::uint64_t), [&](const Mapping& mapping, PhysicalAddress at, std::size_t) {
        is_open = is_open && mapping.is_open_to(ordinal_);
        physical = physical.value_or(at);
      });
  rules_.require(is_mapped && is_open, "an inaccessible address was copied");
  return words_[physical.value_or(0)];
}

void Memory::add_to(DeviceReport& report) const {
  report.used = used_;
  report.peak_used = peak_used_;
  report.host_used = host_used_;
  report.reserved_addresses = reserved_addresses_;
  report.mappings = mappings_.size();
  report.growth_us = peak_price_;
}

}  // namespace caulk::sim
