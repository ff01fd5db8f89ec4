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

const Block& AddressSpace::add_span(Arena& arena, std::size_t size) {
  // Huge blocks leave the largest holes, and so need the most addresses.
  const std::size_t roomy = roomy_span_ / (arena.band == Band::kHuge ? 1 : kCardsPerRoomySpan);
  // An arena without a roomy span gets four times its request, and more than doubles its addresses
  // each time after that, which keeps the number of spans down.
  const std::size_t wanted =
      total_ < kRoomySpans * roomy_span_ ? roomy : 4 * size + arena.span_bytes;
  for (std::size_t asked = std::min(wanted, roomy); asked > size; asked /= 2) {
    try {
      return reserve(arena, asked);
    } catch (const DriverError& error) {
      // A Jetson, WSL2 or a limit on the process may allow few addresses.
      if (!error.is_out_of_memory()) throw;
    }
  }
  return reserve(arena, size);
}

const Block& AddressSpace::reserve(Arena& arena, std::size_t size) {
  const std::size_t unit = arena.rules.page_unit;
  size = round_up(size, unit);
  // The extra unit leaves room to align the span, and keeps it from adjoining the next.
  const Reservation reservation{device_.reserve_addresses(size + unit), size + unit};
  const Address start{round_up(raw(reservation.address), unit)};
  reservations_[start] = reservation;
  maybe_unused_.insert(start);
  total_ += reservation.size;
  return *heap_.add_span(arena, {start, start + size}, BlockState::kVacant);
}

void AddressSpace::free_unused(PageTable& table) {
  for (const Address address : table.take_unmapped()) {
    maybe_unused_.insert(std::prev(reservations_.upper_bound(address))->first);
  }
  for (; !maybe_unused_.empty(); maybe_unused_.erase(maybe_unused_.begin())) {
    const Address start = *maybe_unused_.begin();
    const Heap::Span& span = heap_.spans().at(start);
    const auto mapping = table.mappings().lower_bound(start);
    if (mapping != table.mappings().end() && mapping->first < span.end) continue;
    const Reservation reservation = reservations_.at(start);
    device_.free_addresses(reservation.address, reservation.size);
    heap_.remove_span(span.first);
    total_ -= reservation.size;
    reservations_.erase(start);
  }
}

void AddressSpace::free_all() {
  for (const auto& [start, each] : reservations_) device_.free_addresses(each.address, each.size);
}

}  // namespace caulk::core
