#include "allocator/core/backings/pages/address_space.hpp"

#include <algorithm>

namespace caulk::core {
namespace {

// Blocks cannot merge across spans, so an arena does best with one that it never outgrows. But all
// of a process's GPUs share about 128 TiB, so only the first arenas get one.
constexpr std::size_t kRoomySpans = 16;
constexpr std::size_t kCardsPerRoomySpan = 4;
constexpr std::size_t kLargestRoomySpan = 512 * kGiB;

}  // namespace

AddressSpace::AddressSpace(Device& device, Heap& heap, std::size_t budget)
    : device_(device),
      heap_(heap),
      roomy_span_(std::min(kCardsPerRoomySpan * budget, kLargestRoomySpan)) {}

void AddressSpace::add_span(Arena& arena, std::size_t size) {
  // An arena without a roomy span gets four times its request, and more than doubles its addresses
  // each time after that, which keeps the number of spans down.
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
  // The extra page leaves room to align the span.
  const Reservation reservation{device_.reserve_addresses(size + page), size + page, &arena};
  const Address start{round_up(raw(reservation.address), page)};
  reservations_[start] = reservation;
  total_ += reservation.size;
  heap_.add_span(arena, {start, start + size}, BlockState::kVacant);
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
    device_.free_addresses(reservation.address, reservation.size);
    heap_.remove_span(heap_.spans().at(start).first);
    total_ -= reservation.size;
    entry = reservations_.erase(entry);
  }
}

void AddressSpace::free_all() {
  for (const auto& [start, each] : reservations_) device_.free_addresses(each.address, each.size);
}

}  // namespace caulk::core
