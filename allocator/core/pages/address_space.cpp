#include "allocator/core/pages/address_space.hpp"

#include <algorithm>

namespace caulk::core {
namespace {

// Blocks cannot merge across spans, so an arena does best with one that it never outgrows. But all
// of a process's GPUs share about 128 TiB, so only the first arenas get one.
constexpr std::size_t kRoomySpans = 16;
constexpr std::size_t kCardsPerRoomySpan = 4;
constexpr std::size_t kLargestRoomySpan = 512 * kGiB;

}  // namespace

AddressSpace::AddressSpace(Parts& parts)
    : parts_(parts),
      roomy_span_(std::min(kCardsPerRoomySpan * parts.budget.ceiling(), kLargestRoomySpan)) {}

void AddressSpace::add_span(Arena& arena, std::size_t size) {
  // The others double, which keeps their number down.
  std::size_t wanted = 4 * size;
  for (const auto& [start, each] : reservations_) wanted += each.arena == &arena ? each.size : 0;
  if (total_ < kRoomySpans * roomy_span_) wanted = roomy_span_;

  try {
    reserve(arena, std::max(size, std::min(wanted, roomy_span_)));
  } catch (const DriverError& error) {
    // The process may have a limit on its address space.
    if (!error.is_out_of_memory()) throw;
    reserve(arena, size);
  }
}

void AddressSpace::reserve(Arena& arena, std::size_t size) {
  const std::size_t page = arena.rules.page_size;
  size = round_up(size, page);
  parts_.heap.reserve_nodes(1);
  // The extra page leaves room to align the span.
  const Reservation reservation{parts_.device.reserve_addresses(size + page), size + page, &arena};
  const Address start{round_up(raw(reservation.address), page)};
  reservations_[start] = reservation;
  total_ += reservation.size;
  parts_.heap.add_span(arena, start, size, BlockState::kVacant);
}

void AddressSpace::free_unused(const PageTable& table) {
  for (auto entry = reservations_.begin(); entry != reservations_.end();) {
    const auto [start, reservation] = *entry;
    const auto mapping = table.mappings().lower_bound(start);
    if (mapping != table.mappings().end() &&
        mapping->first < reservation.address + reservation.size) {
      ++entry;
      continue;
    }
    parts_.device.free_addresses(reservation.address, reservation.size);
    parts_.heap.remove_span(parts_.heap.spans().at(start));
    total_ -= reservation.size;
    entry = reservations_.erase(entry);
  }
}

void AddressSpace::free_all() {
  for (const auto& [start, each] : reservations_)
    parts_.device.free_addresses(each.address, each.size);
}

}  // namespace caulk::core
