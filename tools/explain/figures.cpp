#include "tools/explain/figures.hpp"

#include <algorithm>
#include <numeric>

namespace caulk::explain {

Figures figures_of(const Message& message) {
  const std::size_t allocated = message.or_zero(Field::kAllocated);
  const std::size_t reserved = std::max(allocated + message.or_zero(Field::kReservedUnallocated),
                                        message.or_zero(Field::kReserved));
  const std::size_t card = message.or_zero(Field::kTotal);
  return {.request = message.or_zero(Field::kRequested),
          .allocated = allocated,
          .in_graph_pools = std::min(message.or_zero(Field::kPrivatePools), allocated),
          .reserved = reserved,
          .free = message[Field::kFree].value_or(minus(card, reserved)),
          .card = card,
          .other_processes = std::accumulate(message.other_processes.begin(),
                                             message.other_processes.end(), std::size_t{0})};
}

}  // namespace caulk::explain
